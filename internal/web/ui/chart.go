package ui

// Meter is an amount against its ceiling, for the template "meter".
type Meter struct {
	Label Message
	// Value and Max are in any one unit. A Max of zero is no ceiling.
	Value, Max int64
	// Used and Limit say the same in words.
	Used, Limit string
}

// Tone returns how near the ceiling it is, as a class.
func (m Meter) Tone() string {
	switch {
	case m.Max == 0 || m.Value < m.Max-m.Max/5:
		return ""
	case m.Value < m.Max:
		return "warn"
	default:
		return "bad"
	}
}

// Chart is a row of bars, for the template "chart". Its numbers are also there as a table.
type Chart struct {
	Title Message
	Tone  string // A class: "", "warn" or "bad".
	Bars  []Bar
}

// Bar is one bar of a Chart.
type Bar struct {
	Label string
	Value int64
}

// Total returns the sum of the bars.
func (c Chart) Total() (total int64) {
	for _, bar := range c.Bars {
		total += bar.Value
	}
	return total
}

// Last returns the last bar, of at least one.
func (c Chart) Last() Bar { return c.Bars[len(c.Bars)-1] }

// Shape is a Bar's place in its Chart, in percent.
type Shape struct {
	Bar
	X, Y, Width, Height float32
}

// Shapes lays the bars out, the highest filling the chart. One that is not zero can always be seen.
func (c Chart) Shapes() []Shape {
	const gap, lowest = 0.24, 2
	var peak int64
	for _, bar := range c.Bars {
		peak = max(peak, bar.Value)
	}
	shapes := make([]Shape, len(c.Bars))
	for i, bar := range c.Bars {
		slot, height := 100/float32(len(c.Bars)), float32(0)
		if bar.Value > 0 {
			height = max(lowest, 100*float32(bar.Value)/float32(peak))
		}
		shapes[i] = Shape{bar, slot * (float32(i) + gap/2), 100 - height, slot * (1 - gap), height}
	}
	return shapes
}
