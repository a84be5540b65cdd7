// Package door is the one path from a call to its effect.
package door
