package config_test

import (
	"strings"
	"testing"

	"porta/internal/config"
)

func TestMistakesAroundThePagesAreNamed(t *testing.T) {
	const client, named = "[signin]\nclient_id = 'porta'\n", "serve.url = 'https://porta.example.com'\n"
	for toml, want := range map[string]string{
		"serve.url = 'http://localhost:9000'":       "",
		"serve.url = 'http://porta.example.com'":    "only over https",
		"serve.url = 'https://100.64.0.7'":          "cannot belong to an address",
		"serve.url = 'https://example.com/approve'": "below a path",

		client + "issuer = 'https://id.example.com'\nstaff = ['support']": "",
		client + "issuer = 'http://id.example.com'\nstaff = ['support']":  "in the clear",
		client + "issuer = 'https://id.example.com'":                      "no group has a role",
		client + "staff = ['support']":                                    "issuer is missing",
		"signin.issuer = 'https://id.example.com'":                        "client_id is missing",

		"network.open = ['127.0.0.1:8421']":                                  "",
		"network.open = ['db.example.com:8420']":                             "",
		"network.open = ['127.0.0.1:8420']":                                  "no run may reach",
		"network.read = ['[::1]:8420']":                                      "no run may reach",
		"apis.own.url = 'http://localhost:8420/v1'":                          "no run may reach",
		"serve.listen = '127.0.0.1:9000'\nnetwork.open = ['127.0.0.1:8420']": "",
		"serve.listen = '127.0.0.1:9000'\nnetwork.open = ['localhost:9000']": "no run may reach",
		named + "network.open = ['porta.example.com:443']":                   "no run may reach",
		named + "network.read = ['porta.example.com']":                       "no run may reach",
		named + "network.read = ['docs.example.com']":                        "",
	} {
		_, err := config.Parse([]byte(toml), config.Place{Root: "/project", Base: "/project", Home: "/home"})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", toml, err, want)
		}
	}
}
