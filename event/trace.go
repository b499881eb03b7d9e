package event

// TraceID returns the trace id within a W3C traceparent, or nil if the traceparent is invalid.
func TraceID(traceparent []byte) []byte {
	const length = len("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	t := traceparent
	if len(t) < length || t[2] != '-' || t[35] != '-' || t[52] != '-' {
		return nil
	}
	version, trace, parent, flags := t[:2], t[3:35], t[36:52], t[53:length]
	// Only a later version of the format may go on after the flags.
	if len(t) > length && (string(version) == "00" || t[length] != '-') {
		return nil
	}
	if string(version) == "ff" || !lowerHex(version) || !lowerHex(trace) || !lowerHex(parent) || !lowerHex(flags) {
		return nil
	}
	if string(trace) == "00000000000000000000000000000000" || string(parent) == "0000000000000000" {
		return nil
	}
	return trace
}

func lowerHex(text []byte) bool {
	// A table, because a comparison's branch is mispredicted on about every other digit of a random id.
	const digits = "................................................" + "xxxxxxxxxx......................................." + "xxxxxx."
	for _, c := range text {
		if digits[min(int(c), len(digits)-1)] != 'x' {
			return false
		}
	}
	return true
}
