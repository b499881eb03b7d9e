package avro_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/linkedin/goavro/v2"
)

// A shape is a generated type with ways to make payloads for it.
type shape struct {
	schema string
	tag    string // goavro's name for it in a union
	family string // shapes of different families never take the same payload
	// valid gives a payload in one of its spellings, and the value as goavro takes it.
	valid func() (string, any)
	// invalid gives a payload that no shape takes, wrong in one place.
	invalid func() string
}

type generator struct {
	*rand.Rand
	names int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneOf(choices ...string) func() string {
	return func() string { return pick(g, choices...) }
}

func (g *generator) name(prefix string) string {
	g.names++
	return prefix + strconv.Itoa(g.names)
}

func (g *generator) shape(depth int) shape {
	if depth > 0 && g.IntN(5) == 0 {
		return g.union(depth)
	}
	return g.branch(depth)
}

func (g *generator) branch(depth int) shape {
	if depth > 0 && g.IntN(4) > 0 {
		return pick(g, g.record, g.record, g.array, g.mapShape)(depth - 1)
	}
	return pick(g, g.boolean, g.integer, g.float, g.text, g.binary, g.enum, g.decimal, g.timestamp, g.date, g.timeOfDay)()
}

func (g *generator) boolean() shape {
	return shape{`"boolean"`, "boolean", "boolean", func() (string, any) {
		value := g.IntN(2) == 0
		return strconv.FormatBool(value), value
	}, g.oneOf(`"true"`, `1`, `tru`)}
}

func (g *generator) integer() shape {
	name, shift := "long", 0
	if g.IntN(2) == 0 {
		name, shift = "int", 32
	}
	limit := new(big.Int).Lsh(big.NewInt(1), uint(63-shift))
	return shape{`"` + name + `"`, name, "scalar", func() (string, any) {
		value := int64(g.Uint64()) >> (shift + g.IntN(64-shift))
		return g.spellNumber(big.NewInt(value), 0), value
	}, g.oneOf(`0.5`, `"1"`, limit.String(), `1e999999999`, `01`)}
}

func (g *generator) float() shape {
	if g.IntN(2) == 0 {
		return shape{`"float"`, "float", "scalar", func() (string, any) {
			value := math.Float32frombits(g.Uint32() &^ (1 << 23)) // never NaN or infinite
			return strconv.FormatFloat(float64(value), pick[byte](g, 'e', 'f', 'G'), -1, 32), value
		}, g.oneOf(`4e38`, `1e-46`, `"1"`)}
	}
	return shape{`"double"`, "double", "scalar", func() (string, any) {
		value := math.Float64frombits(g.Uint64() &^ (1 << 52))
		return strconv.FormatFloat(value, pick[byte](g, 'e', 'f', 'G'), -1, 64), value
	}, g.oneOf(`2e308`, `1e-330`, `NaN`)}
}

func (g *generator) word() string {
	runes := make([]rune, pick(g, 0, 1, 5, 70))
	for i := range runes {
		runes[i] = pick(g, []rune("az09 \"\\/\n\x00\x7fé東😀\ufffd")...)
	}
	return string(runes)
}

func (g *generator) text() shape {
	return shape{`"string"`, "string", "scalar", func() (string, any) {
		value := g.word()
		return g.spellString(value), value
	}, g.oneOf(`1`, `"\udc00"`, "\"\xc3\"", `"\q"`)}
}

func (g *generator) binary() shape {
	size, schema, tag, invalid := g.IntN(80), `"bytes"`, "bytes", g.oneOf(`"!"`, `"A"`, `[1]`)
	if g.IntN(2) == 0 {
		tag = g.name("Fixed")
		size++
		schema = fmt.Sprintf(`{"type":"fixed","name":%q,"size":%d}`, tag, size)
		invalid = g.oneOf(`""`, `"`+base64.StdEncoding.EncodeToString(make([]byte, size+1))+`"`)
	}
	return shape{schema, tag, "scalar", func() (string, any) {
		value := make([]byte, size)
		for i := range value {
			value[i] = byte(g.Uint32())
		}
		return g.spellString(base64.StdEncoding.EncodeToString(value)), value
	}, invalid}
}

func (g *generator) enum() shape {
	name := g.name("Enum")
	return shape{fmt.Sprintf(`{"type":"enum","name":%q,"symbols":["A","B","C"]}`, name), name, "scalar", func() (string, any) {
		value := pick(g, "A", "B", "C")
		return g.spellString(value), value
	}, g.oneOf(`"a"`, `""`, `0`)}
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func (g *generator) decimal() shape {
	precision := 1 + g.IntN(pick(g, 20, 70))
	scale := g.IntN(precision + 1)
	return shape{decimal(precision, scale), "bytes.decimal", "scalar", func() (string, any) {
		unscaled := new(big.Int).Lsh(big.NewInt(1), uint(g.IntN(240))) // near powers of two, where lengths change
		unscaled.Add(unscaled, big.NewInt(pick(g, -1, 0, 1, g.Int64()))).Mod(unscaled, powerOfTen(precision))
		if g.IntN(2) == 0 {
			unscaled.Neg(unscaled)
		}
		text := g.spellNumber(unscaled, scale)
		return pick(g, text, `"`+text+`"`), new(big.Rat).SetFrac(unscaled, powerOfTen(scale))
	}, g.oneOf(fmt.Sprintf("1e-%d", scale+1), powerOfTen(precision-scale).String(), `"1.2.3"`)}
}

func (g *generator) timestamp() shape {
	name, unit := "timestamp-millis", time.Millisecond
	if g.IntN(2) == 0 {
		name, unit = "timestamp-micros", time.Microsecond
	}
	return shape{logical("long", name), "long." + name, "scalar", func() (string, any) {
		instant := time.Unix(0, int64(g.Uint64())>>1).In(time.FixedZone("", (g.IntN(97)-48)*900))
		value := instant.Truncate(unit)
		layout := pick(g, time.RFC3339Nano, "2006-01-02 15:04:05.000000-07:00:00", "2006-01-02T15:04:05.999999Z0700")
		return pick(g, `"`+instant.Format(layout)+`"`, fmt.Sprint(value.UnixNano()/int64(unit))), value
	}, g.oneOf(`"2026-01-02T03:04:05"`, `"2026-04-31T00:00:00Z"`, `0.5`)}
}

func (g *generator) date() shape {
	return shape{logical("int", "date"), "int.date", "scalar", func() (string, any) {
		days := g.IntN(200_000) - 100_000
		value := time.Unix(0, 0).UTC().AddDate(0, 0, days)
		return pick(g, value.Format(`"2006-01-02"`), strconv.Itoa(days)), value
	}, g.oneOf(`"2026-13-01"`, `"2026-1-2"`, `3e9`)}
}

func (g *generator) timeOfDay() shape {
	return shape{logical("long", "time-micros"), "long.time-micros", "scalar", func() (string, any) {
		value := time.Duration(g.Int64N(86400e6)) * time.Microsecond
		return pick(g, time.Time{}.Add(value).Format(`"15:04:05.999999"`), fmt.Sprint(value.Microseconds())), value
	}, g.oneOf(`"24:00:00"`, `-1`, `"1:00"`)}
}

func (g *generator) array(depth int) shape {
	items := g.shape(depth)
	some := func() (texts []string, values []any) {
		for range pick(g, 0, 1, 3, 70/(1+30*depth)) {
			text, value := items.valid()
			texts, values = append(texts, text), append(values, value)
		}
		return texts, values
	}
	return shape{arrayOf(items.schema), "array", "array", func() (string, any) {
		texts, values := some()
		return "[" + strings.Join(texts, pick(g, ",", " ,\n")) + "]", values
	}, func() string {
		texts, _ := some()
		return "[" + strings.Join(append(texts, items.invalid()), ",") + "]"
	}}
}

func (g *generator) mapShape(depth int) shape {
	items := g.shape(depth)
	some := func(count int) (members []string, values map[string]any) {
		values = map[string]any{}
		for i := range count {
			key := fmt.Sprint(i, g.word(), "-")
			if _, taken := values[key]; !taken {
				text, value := items.valid()
				members, values[key] = append(members, g.member(key, text)), value
			}
		}
		return members, values
	}
	return shape{mapOf(items.schema), "map", "map", func() (string, any) {
		members, values := some(g.IntN(4))
		return g.object(members), values
	}, func() string {
		members, _ := some(1 + g.IntN(3))
		return g.object(append(members, pick(g, members[0], g.member("-", items.invalid()))))
	}}
}

// record has field names that no other record has, except for a first one that they all share.
func (g *generator) record(depth int) shape {
	name := g.name("Record")
	names, shapes := []string{"shared"}, []shape{g.boolean()}
	for range 1 + g.IntN(4) {
		names, shapes = append(names, g.name(pick(g, "f", "a", "field"))), append(shapes, g.shape(depth))
	}
	optional := g.name("optional")
	fields := []string{optional + ` "string","default":"absent"`}
	for i := range names {
		fields = append(fields, names[i]+" "+shapes[i].schema)
	}
	g.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	all := func() (members []string, values map[string]any) {
		values = map[string]any{}
		for i := range names {
			text, value := shapes[i].valid()
			members, values[names[i]] = append(members, g.member(names[i], text)), value
		}
		if g.IntN(2) == 0 {
			members, values[optional] = append(members, g.member(optional, `"given"`)), "given"
		}
		return members, values
	}
	return shape{record(name, fields...), name, name, func() (string, any) {
		members, values := all()
		return g.object(members), values
	}, func() string {
		members, _ := all()
		switch i := g.IntN(len(names)); g.IntN(6) {
		case 0:
			members = members[1:]
		case 1:
			members = append(members, members[i])
		case 2:
			members = append(members, g.member("unknown", "null"))
		default:
			members[i] = g.member(names[i], shapes[i].invalid())
		}
		return g.object(members)
	}}
}

func (g *generator) union(depth int) shape {
	branches := []shape{{`"null"`, "null", "null", func() (string, any) { return "null", nil }, nil}}
	families := map[string]bool{}
	for range 1 + g.IntN(4) {
		// A map could take a record's payload or a tagged one.
		if branch := g.branch(depth); !families[branch.family] && branch.family != "map" {
			branches, families[branch.family] = append(branches, branch), true
		}
	}
	g.Shuffle(len(branches), func(i, j int) { branches[i], branches[j] = branches[j], branches[i] })
	schemas := make([]string, len(branches))
	for i, branch := range branches {
		schemas[i] = branch.schema
	}
	tagged := func(branch shape, text string) string {
		tag, _, _ := strings.Cut(branch.tag, ".")
		return g.object([]string{g.member(tag, text)})
	}
	return shape{unionOf(schemas...), "", "", func() (string, any) {
		branch := pick(g, branches...)
		text, value := branch.valid()
		if branch.tag != "null" && g.IntN(3) == 0 {
			text = tagged(branch, text)
		}
		return text, goavro.Union(branch.tag, value)
	}, func() string {
		switch branch := pick(g, branches...); {
		case branch.tag == "null":
			return `{"null":null}`
		case branch.family == branch.tag && branch.tag != "boolean":
			return branch.invalid()
		default: // bare, another branch might take it
			return tagged(branch, branch.invalid())
		}
	}}
}

func (g *generator) member(name, value string) string {
	return g.spellString(name) + pick(g, ":", ": ", "\t:\r\n") + value
}

func (g *generator) object(members []string) string {
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, pick(g, ",", ", ")) + "}"
}

func (g *generator) spellString(value string) string {
	if g.IntN(5) > 0 {
		text, _ := json.Marshal(value)
		return string(text)
	}
	var text strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		fmt.Fprintf(&text, `\u%04x`, unit)
	}
	return `"` + text.String() + `"`
}

// spellNumber writes unscaled × 10^-scale with extra zeros, and with the point moved by an exponent.
func (g *generator) spellNumber(unscaled *big.Int, scale int) string {
	places := pick(g, scale, scale, 0, g.IntN(25))
	text := new(big.Rat).SetFrac(unscaled, powerOfTen(places)).FloatString(places + pick(g, 0, 0, 3))
	if places == scale {
		return text
	}
	return text + fmt.Sprintf(pick(g, "e%d", "E%+03d"), places-scale)
}
