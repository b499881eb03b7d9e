package scan

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPooledSlicesAreLargeEnoughAndNotMuchLarger(t *testing.T) {
	var pool sizedPool[byte]
	for n := 0; n < 1<<20; n += 1 + n/7 {
		pool.put(make([]byte, n))
		if got := pool.get(n); len(got) != 0 || cap(got) < n || cap(got) > 2*n+8 {
			t.Fatalf("asked for %d, got length %d and room for %d", n, len(got), cap(got))
		}
	}
}

func TestOneHighlyCompressedBatchDoesNotInflateTheRestOfItsFetch(t *testing.T) {
	var buffers Buffers
	learn := func(packed, plain int) {
		buffers.OnFetchBatchRead(kgo.BrokerMetadata{}, "", 0, kgo.FetchBatchMetrics{CompressedBytes: packed, UncompressedBytes: plain})
	}
	learn(200, 900_000)
	packed, room := make([]byte, 2000), 0
	for range 100 {
		room += cap(buffers.GetDecompressBytes(packed, kgo.CodecZstd))
		learn(len(packed), 5*len(packed))
	}
	if room > budgetBytes {
		t.Errorf("batches that unpack to 1 MB together were given %d MB", room>>20)
	}
}
