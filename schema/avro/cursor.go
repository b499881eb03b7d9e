package avro

// A cursor walks the text of a date, time or duration.
type cursor struct {
	rest   []byte
	broken bool // something required was not there
}

// done reports whether all of the text was as required.
func (c *cursor) done() bool { return !c.broken && len(c.rest) == 0 }

func (c *cursor) require(condition bool) { c.broken = c.broken || !condition }

// skip passes char if it comes next.
func (c *cursor) skip(char byte) bool {
	if len(c.rest) == 0 || c.rest[0] != char {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// digits takes all the digits that come next, if any.
func (c *cursor) digits() []byte {
	count := 0
	for count < len(c.rest) && c.rest[count]-'0' <= 9 {
		count++
	}
	digits := c.rest[:count]
	c.rest = c.rest[count:]
	return digits
}

// field requires a number of exactly width digits, from least to most.
func (c *cursor) field(width, least, most int) int {
	value := 0
	for at := range width {
		if at == len(c.rest) || c.rest[at]-'0' > 9 {
			c.broken = true
			return least
		}
		value = value*10 + int(c.rest[at]-'0')
	}
	c.rest = c.rest[width:]
	c.require(least <= value && value <= most)
	return value
}

// fraction takes a decimal point and its digits, if they come next.
func (c *cursor) fraction() []byte {
	if !c.skip('.') {
		return nil
	}
	digits := c.digits()
	c.require(len(digits) > 0)
	return digits
}

// digitsValue is the value of at most 19 digits.
func digitsValue(digits []byte) (value uint64) {
	for _, digit := range digits {
		value = value*10 + uint64(digit-'0')
	}
	return value
}
