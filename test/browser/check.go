package browser

import (
	"bytes"
	"flag"
	"image"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"porta/test/rig"
)

var shots = flag.Bool("shots", false, "save a contact sheet of each checked page, beside the test's binary")

// The widths of screens, in pixels.
const (
	Phone   = 390
	Desktop = 1280
)

// Scheme is a preference of colours.
type Scheme string

// The schemes.
const (
	Light Scheme = "light"
	Dark  Scheme = "dark"
)

// Screen changes the tab's width and colours.
func (t *Tab) Screen(width int64, scheme Scheme) *Tab {
	t.Helper()
	Run(t, chromedp.EmulateViewport(width, 844))
	Call(t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: string(scheme)}}})
	return t
}

// Check fails the test if, on a light desktop or a dark phone, axe-core finds a violation or the page scrolls sideways.
func (t *Tab) Check(name string) *Tab {
	t.Helper()
	axe, err := os.ReadFile(filepath.Join(rig.Repository(), "test", "tools", "node_modules", "axe-core", "axe.min.js"))
	if err != nil {
		rig.Missing(t, "axe-core is not installed: scripts/install-test-tools installs it")
	}
	Run(t, chromedp.Evaluate[chromedp.Void](string(axe)))
	for _, fault := range append(t.Screen(Desktop, Light).faults(), t.Screen(Phone, Dark).faults()...) {
		t.Errorf("%s: %s", name, fault)
	}
	if *shots {
		t.contactSheet(name)
	}
	return t.Screen(Phone, Light)
}

func (t *Tab) faults() []string {
	t.Helper()
	return Eval[[]string](t, `axe.run({ resultTypes: ["violations"], preload: false }).then(({ violations }) => [
		...violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map((node) => [id, node.html, node.failureSummary].join(": "))),
		...(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways at " + innerWidth + " px"] : []),
	])`)
}

// contactSheet saves the top of the page at both widths, light and dark.
func (t *Tab) contactSheet(name string) {
	const gap, tallest = 16, 1700
	shoot := func(width int64, scheme Scheme, limit int64) image.Image {
		height := Eval[int64](t.Screen(width, scheme), "scrollTo(0, 0), document.documentElement.scrollHeight")
		Run(t, chromedp.EmulateViewport(width, min(height, limit)))
		shot, err := png.Decode(bytes.NewReader(Run(t, chromedp.CaptureScreenshot())))
		t.Must(err)
		return shot
	}
	sheet, used := image.NewRGBA(image.Rect(0, 0, 2*(Phone+gap)+Desktop, 2*tallest)), image.Rectangle{}
	place := func(shot image.Image, x, y int) int {
		at := shot.Bounds().Add(image.Pt(x, y))
		draw.Draw(sheet, at, shot, image.Point{}, draw.Src)
		used = used.Union(at)
		return at.Max.Y
	}
	place(shoot(Phone, Light, tallest), 0, 0)
	place(shoot(Phone, Dark, tallest), Phone+gap, 0)
	bottom := place(shoot(Desktop, Light, tallest*3/5), 2*(Phone+gap), 0)
	place(shoot(Desktop, Dark, tallest*2/5), 2*(Phone+gap), bottom+gap)

	var encoded bytes.Buffer
	t.Must((&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&encoded, sheet.SubImage(used)))
	self, err := os.Executable()
	t.Must(err)
	t.Must(os.WriteFile(filepath.Join(filepath.Dir(self), name+".png"), encoded.Bytes(), 0o644)) // The rig lets little else be written.
}
