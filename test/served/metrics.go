package served

import (
	"fmt"
	"net/http"
	"strings"
)

// Metric returns one of the server's metrics that has no labels.
func (g *Gateway) Metric(name string) (value float64) {
	g.Helper()
	_, sample, _ := strings.Cut(g.Do(g.Staff, "GET", "/metrics", nil).Is(http.StatusOK).Body, "\n"+name+" ")
	_, err := fmt.Sscan(sample, &value)
	g.Must(err)
	return value
}
