package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"porta/internal/audit"
)

// Log says what the log holds, and for how long.
type Log struct {
	Keep Duration `toml:"keep"` // How long a line is kept.
	Text bool     `toml:"text"` // Also store the messages of conversations, masked.
}

// Alerts says when an account's refusals raise an alert, and how often any alert may repeat.
type Alerts struct {
	Refusals Rate `toml:"refusals"` // The refusals of one account that raise an alert.
	Window   Span `toml:"window"`   // How long an alert stays quiet once it has fired.
}

func defaultLog() Log { return Log{Keep: Duration(90 * day)} }

func defaultAlerts() Alerts {
	return Alerts{Refusals: Rate{10, Span(time.Hour)}, Window: Span(time.Hour)}
}

// LogSettings reads what a porta.toml that was checked before asks of the log. It compiles no rule.
func LogSettings(data []byte) (audit.Settings, error) {
	c := Default(Place{})
	if err := c.decode(data); err != nil {
		return audit.Settings{}, err
	}
	maps.DeleteFunc(c.document, func(key string, _ any) bool { return key != "log" && key != "alerts" && key != "notify" })
	if err := c.bind(reflect.ValueOf(c).Elem(), c.document, nil); err != nil {
		return audit.Settings{}, err
	}
	receivers, hourly := map[audit.Topic][]string{}, map[string]int64{}
	for _, n := range c.Notify {
		hourly[n.Receiver()] = n.hourly()
		for _, on := range n.On {
			if topic := audit.Topic(on); !slices.Contains(receivers[topic], n.Receiver()) {
				receivers[topic] = append(receivers[topic], n.Receiver())
			}
		}
	}
	return audit.Settings{
		Keep: time.Duration(c.Log.Keep), Refusals: c.Alerts.Refusals.Count, RefusalsPer: time.Duration(c.Alerts.Refusals.Per),
		Window: time.Duration(c.Alerts.Window), Receivers: receivers, Hourly: hourly,
	}, nil
}

func (c *Config) checkLog() error {
	if keep := time.Duration(c.Log.Keep); keep > 0 && keep < time.Second {
		return c.fault(errors.New("lines would be gone before anyone could read them"), `write a span such as "90d"`, "log", "keep")
	}
	for i := range c.Notify {
		if err := c.checkNotify(&c.Notify[i], i); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) grantLog(g *grants) {
	g.addIf(c.Log.Keep == 0, "log", "lines are kept for ever")
	g.addIf(c.Log.Keep != 0 && c.Log.Keep != defaultLog().Keep, "log", "this workspace's lines are deleted after %s, the present ones too", c.Log.Keep)
	g.addIf(c.Log.Text, "log", "the text of conversations is stored, masked")
	g.addIf(c.Alerts != defaultAlerts(), "alerts", "at refusals of %s, and once in %s", c.Alerts.Refusals, Duration(c.Alerts.Window))
	for _, n := range c.Notify {
		n.grant(g)
	}
}
