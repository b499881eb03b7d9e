package scan

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// budgetBytes is well above what a fetch of ordinary events unpacks to.
const budgetBytes = 32 << 20

// ErrBudgetSpent is no fault: the batch is fetched again later.
var ErrBudgetSpent = errors.New("enough has been unpacked for now")

// A Budget is a decompressor that stops after some megabytes, until it is renewed. Brokers bound a
// fetch only in compressed bytes, and those can stand for thousands of times as many.
// The client ends a partition's records before the first batch that is refused.
type Budget struct {
	decompressor kgo.Decompressor
	spent        atomic.Int64
}

// NewBudget returns a budget of which nothing is spent.
func NewBudget(pools ...kgo.Pool) *Budget {
	return &Budget{decompressor: kgo.DefaultDecompressor(pools...)}
}

// Decompress takes a batch of any size while something is left, so that reading always gets on.
func (b *Budget) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.spent.Load() >= budgetBytes {
		return nil, ErrBudgetSpent
	}
	plain, err := b.decompressor.Decompress(packed, codec)
	b.spent.Add(int64(len(plain)))
	return plain, err
}

// Renew forgets what has been spent.
func (b *Budget) Renew() { b.spent.Store(0) }
