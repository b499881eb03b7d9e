package scan

import "testing"

func TestPooledSlicesAreLargeEnoughAndNotMuchLarger(t *testing.T) {
	var pool sizedPool[byte]
	for n := 0; n < 1<<20; n += 1 + n/7 {
		pool.put(make([]byte, n))
		if got := pool.get(n); len(got) != 0 || cap(got) < n || cap(got) > 2*n+8 {
			t.Fatalf("asked for %d, got length %d and room for %d", n, len(got), cap(got))
		}
	}
}
