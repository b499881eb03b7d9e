package scan

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Buffers lets a consumer use the memory of unpacked batches again once it has recycled their
// records. Without it they are most of the garbage, and the collector doubles the peak.
type Buffers struct {
	bytes   sizedPool[byte]
	records sizedPool[kgo.Record]
	ratio   atomic.Int64 // of unpacked to packed sizes, in 256ths: the highest of late
}

// GetDecompressBytes implements kgo.PoolDecompressBytes. A guess that is too small is grown.
func (b *Buffers) GetDecompressBytes(packed []byte, _ kgo.CompressionCodecType) []byte {
	const readAhead, mostGuessed = 1 << 10, 8 << 20
	return b.bytes.get(min(len(packed)*int(b.ratio.Load())/256+readAhead, mostGuessed))
}

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (b *Buffers) PutDecompressBytes(plain []byte) { b.bytes.put(plain) }

// GetRecords implements kgo.PoolRecords.
func (b *Buffers) GetRecords(n int) []kgo.Record { return b.records.get(n) }

// PutRecords implements kgo.PoolRecords.
func (b *Buffers) PutRecords(records []kgo.Record) { b.records.put(records) }

// OnFetchBatchRead is the client's hook from which the guesses learn.
func (b *Buffers) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	// Too much room costs a little clearing; too little costs a copy, and twice the memory.
	// One batch that packs extremely well must not earn the next hundred megabytes each.
	const mostRemembered = 32 * 256
	ratio, before := int64(270*batch.UncompressedBytes/max(batch.CompressedBytes, 1)), b.ratio.Load()
	b.ratio.Store(max(ratio, min(before-(before-ratio)/32, mostRemembered)))
}

// A sizedPool keeps slices in classes a quarter of a doubling apart, so that little of one is wasted.
type sizedPool[T any] [4 * 32]sync.Pool

func classSize(class int) int { return (4 + class%4) << (class / 4) }

// classBelow gives the largest class of at most n, which must be at least 4.
func classBelow(n int) int {
	doublings := bits.Len(uint(n)) - 3
	return 4*doublings + n>>doublings - 4
}

func (p *sizedPool[T]) get(n int) []T {
	class := classBelow(max(n-1, 4)) + 1
	for _, near := range []int{class, class + 1} {
		if kept, ok := p[near].Get().(*[]T); ok {
			return (*kept)[:0]
		}
	}
	return make([]T, 0, classSize(class))
}

func (p *sizedPool[T]) put(slice []T) {
	if cap(slice) >= 4 {
		p[classBelow(cap(slice))].Put(&slice)
	}
}
