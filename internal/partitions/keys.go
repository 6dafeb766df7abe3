package partitions

import (
	"strings"

	"github.com/ctxpool/ctxpool/internal/partitionkey"
)

// Keys is the keys of a partition, outermost first.
type Keys []partitionkey.Key

// String returns the text of the keys, with slashes between.
func (keys Keys) String() string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = key.String()
	}
	return strings.Join(texts, "/")
}
