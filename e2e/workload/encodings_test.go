package workload

import "testing"

func TestGoavroReadsOrderAvroBack(t *testing.T) {
	decode, err := OrderDecoder(0)
	if err != nil {
		t.Fatal(err)
	}
	for n := range 1000 {
		want := Order("key", n).Payload
		body, err := OrderAvro([]byte(want))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(append(make([]byte, 5), body...)); got != want || err != nil {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	}
}
