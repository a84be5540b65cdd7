package outside

import (
	"os"
	"strings"
)

// BareEnv returns an environment of a safe PATH, the owner's home, name and locale, and the variables named.
func BareEnv(reach Reach, named []string) []string {
	var env []string
	for _, name := range append([]string{"HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ"}, named...) {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return append(env, "PATH="+strings.Join(reach.SafePath(), string(os.PathListSeparator)))
}
