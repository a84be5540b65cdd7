package config

import "time"

// Serve configures porta serve.
type Serve struct {
	Listen string `toml:"listen"`
}

// Limits bound each account of the gateway. A zero value is "none".
type Limits struct {
	Rate         Rate  `toml:"rate"`
	Burst        Count `toml:"burst"`
	Message      Size  `toml:"message"`
	CallsPerTurn Count `toml:"calls_per_turn"`
	TokensPerDay Count `toml:"tokens_per_day"`
}

func defaultServe() Serve { return Serve{Listen: "127.0.0.1:8420"} }

func defaultLimits() Limits {
	return Limits{Rate: Rate{2, Span(time.Second)}, Burst: 10, Message: 8 << 10, CallsPerTurn: 3, TokensPerDay: 200_000}
}

func (c *Config) checkServe() error { return nil }

func (c *Config) grantServe(*grants) {}
