// Package hosts writes patterns for hosts in tests.
package hosts

import "porta/internal/route"

// Of parses patterns, and panics on a bad one.
func Of(patterns ...string) (parsed []route.Host) {
	for _, pattern := range patterns {
		host, err := route.ParseHost(pattern)
		if err != nil {
			panic(err)
		}
		parsed = append(parsed, host)
	}
	return parsed
}
