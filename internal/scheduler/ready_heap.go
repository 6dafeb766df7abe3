package scheduler

// A readyHeap is a binary min-heap of partitions in fair order. It is on the path of every task
// of a partition, where container/heap's interface calls would take a sixth of the time.
type readyHeap []*Partition

func (h *readyHeap) push(p *Partition) {
	*h = append(*h, p)
	h.sift(p, len(*h)-1)
}

func (h *readyHeap) remove(p *Partition) {
	lastIndex := len(*h) - 1
	last := (*h)[lastIndex]
	(*h)[lastIndex] = nil
	*h = (*h)[:lastIndex]
	if last != p {
		h.sift(last, p.heapIndex)
	}
	p.heapIndex = -1
	if lastIndex == 0 && cap(*h) > 1024 { // the memory of a burst is not kept
		*h = nil
	}
}

// sift puts p in order, starting from index, whose content it overwrites.
func (h *readyHeap) sift(p *Partition, index int) {
	items := *h
	move := func(from int) {
		items[index] = items[from]
		items[index].heapIndex, index = index, from
	}
	for index > 0 && p.share.precedes(&items[(index-1)/2].share) {
		move((index - 1) / 2)
	}
	for child := 2*index + 1; child < len(items); child = 2*index + 1 {
		if child+1 < len(items) && items[child+1].share.precedes(&items[child].share) {
			child++
		}
		if !items[child].share.precedes(&p.share) {
			break
		}
		move(child)
	}
	items[index], p.heapIndex = p, index
}
