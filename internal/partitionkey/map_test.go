package partitionkey

import "testing"

// checkMapOperations stores each of keys, which are distinct, and then deletes one at a time.
func checkMapOperations[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	var m Map[int]
	for index, key := range keys {
		m.Set(convertKey(t, key), index+1)
	}
	for index, key := range keys {
		if actual := m.Get(convertKey(t, key)); actual != index+1 {
			t.Errorf("Get(%#v) is %d, expected %d", key, actual, index+1)
		}
		m.Delete(convertKey(t, key))
		if actual := m.Get(convertKey(t, key)); actual != 0 {
			t.Errorf("Get(%#v) is %d after Delete, expected 0", key, actual)
		}
	}
}

func TestMapWithEachKeyFormat(t *testing.T) {
	checkMapOperations(t, 0, 1, -1)
	checkMapOperations[uint8](t, 0, 255)
	checkMapOperations(t, "", "a", "b")
	checkMapOperations(t, [2]string{"a", "b"}, [2]string{"ab", ""})
	checkMapOperations[any](t, nil, 1, int8(1), "1", new(int), new(int))
}
