package workload

import (
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The order of add_orders under the other two types of schema.
var (
	//go:embed order.json
	OrderJSONSchema string
	//go:embed order.proto
	OrderProtoSchema string
)

// OrderAvro gives the bytes of an order payload under OrderSchema. With them a check needs no decoder.
func OrderAvro(payload []byte) ([]byte, error) {
	var o order
	if err := json.Unmarshal(payload, &o); err != nil {
		return nil, err
	}
	b := AppendAvroString(nil, o.OrderID)
	b = binary.AppendVarint(b, o.Sequence)
	b = binary.AppendVarint(b, o.statusIndex())
	b = binary.AppendVarint(b, o.PlacedAt.UnixMilli())
	b = appendCents(AppendAvroString(b, o.Currency), o.Total)
	if o.Coupon == nil {
		b = append(b, 0)
	} else {
		b = AppendAvroString(append(b, 2), *o.Coupon)
	}
	for _, text := range []string{o.Customer.ID, o.Customer.Tier, o.Customer.City} {
		b = AppendAvroString(b, text)
	}
	b = append(b, byte(protowire.EncodeBool(o.Customer.Newsletter)))
	if len(o.Lines) > 0 {
		b = binary.AppendVarint(b, int64(len(o.Lines)))
	}
	for _, l := range o.Lines {
		b = AppendAvroString(AppendAvroString(b, l.SKU), l.Title)
		b = appendCents(binary.AppendVarint(b, int64(l.Quantity)), l.UnitPrice)
	}
	return append(b, 0), nil
}

// AppendAvroString appends text with its length in front.
func AppendAvroString(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

// appendCents appends a decimal of scale 2, in the fewest bytes of two's complement.
func appendCents(b []byte, amount json.Number) []byte {
	cents := int64(math.Round(float(amount) * 100))
	size := bits.Len64(uint64(max(cents, ^cents)))/8 + 1
	return AppendAvroString(b, string(binary.BigEndian.AppendUint64(nil, uint64(cents))[8-size:]))
}

func float(number json.Number) float64 {
	value, _ := number.Float64() // the JSON decoder has checked it
	return value
}

func (o order) statusIndex() int64 {
	return int64(slices.Index([]string{"PLACED", "PAID", "SHIPPED"}, o.Status))
}

// OrderProto gives the message index and the bytes of an order payload under OrderProtoSchema.
func OrderProto(payload []byte) ([]byte, error) {
	var o order
	if err := json.Unmarshal(payload, &o); err != nil {
		return nil, err
	}
	placedAt := message{}.integer(1, o.PlacedAt.Unix()).integer(2, int64(o.PlacedAt.Nanosecond()))
	m := message{0}.text(1, o.OrderID).integer(2, o.Sequence).integer(3, o.statusIndex()).text(4, string(placedAt)).text(5, o.Currency).double(6, o.Total)
	if o.Coupon != nil {
		m = m.text(7, *o.Coupon)
	}
	c := o.Customer
	m = m.text(8, string(message{}.text(1, c.ID).text(2, c.Tier).text(3, c.City).integer(4, int64(protowire.EncodeBool(c.Newsletter)))))
	for _, l := range o.Lines {
		m = m.text(9, string(message{}.text(1, l.SKU).text(2, l.Title).integer(3, int64(l.Quantity)).double(4, l.UnitPrice)))
	}
	return m, nil
}

// A message is Protobuf in the making. As in proto3, a number that is zero is left out.
type message []byte

func (m message) text(field protowire.Number, text string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), text)
}

func (m message) integer(field protowire.Number, value int64) message {
	if value == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) double(field protowire.Number, value json.Number) message {
	if float(value) == 0 {
		return m
	}
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(float(value)))
}
