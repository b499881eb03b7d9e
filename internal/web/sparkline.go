package web

import (
	"fmt"
	"strings"
)

const (
	sparkWidth, sparkHeight = 100, 30 // the viewBox in page.html
	sparkMargin             = 2
	// With fewer points than this, a line starts short and grows to the left.
	sparkMinPoints = 10
)

// A sparkline is two SVG paths: the line, and the area below it.
type sparkline struct{ Line, Area string }

// drawSparkline scales from zero to the peak, with the newest value at the right edge. An unknown
// value leaves a gap.
func drawSparkline(values []*float64) sparkline {
	peak := 1.0
	for _, value := range values {
		if value != nil {
			peak = max(peak, *value)
		}
	}
	step := sparkWidth / float64(max(len(values), sparkMinPoints)-1)
	var line, area strings.Builder
	for i, value := range values {
		if value == nil {
			continue
		}
		x := sparkWidth - step*float64(len(values)-1-i)
		y := sparkHeight - sparkMargin - max(*value, 0)/peak*(sparkHeight-2*sparkMargin)
		if i == 0 || values[i-1] == nil {
			fmt.Fprintf(&line, "M%.1f %.1f", x, y)
			fmt.Fprintf(&area, "M%.1f %d", x, sparkHeight)
		}
		fmt.Fprintf(&line, "L%.1f %.1f", x, y)
		fmt.Fprintf(&area, "L%.1f %.1f", x, y)
		if i == len(values)-1 || values[i+1] == nil {
			fmt.Fprintf(&area, "V%dZ", sparkHeight)
		}
	}
	return sparkline{Line: line.String(), Area: area.String()}
}
