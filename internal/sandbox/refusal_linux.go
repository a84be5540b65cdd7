package sandbox

import (
	"fmt"
	"os"
	"strings"

	"porta/internal/hint"
)

// explainRefusal adds the mend for a kernel that would not put up the walls.
func explainRefusal(err error) error {
	switch {
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1" && os.Geteuid() != 0:
		binary, _ := os.Executable()
		return hint.With(err, "AppArmor restricts user namespaces here; lift that for porta alone with:\n%s", installProfile(binary))
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return hint.With(err, "allow user namespaces with: sudo sysctl kernel.unprivileged_userns_clone=1")
	case sysctl("user/max_user_namespaces") == "0":
		return hint.With(err, "allow user namespaces with: sudo sysctl user.max_user_namespaces=16384")
	}
	return hint.With(err, "porta must be able to make user namespaces and mount /proc in them; in Docker, that takes "+
		"--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined")
}

// installProfile returns the shell command that installs, for the given binary,
// the profile that packaging/apparmor ships for the usual places.
func installProfile(binary string) string {
	profile := fmt.Sprintf(`abi <abi/4.0>, profile porta %q flags=(unconfined) { userns, }`, binary)
	return fmt.Sprintf("echo '%s' | sudo tee /etc/apparmor.d/porta && sudo apparmor_parser -r /etc/apparmor.d/porta",
		strings.ReplaceAll(profile, "'", `'\''`))
}

func sysctl(name string) string { return readText("/proc/sys/" + name) }

// readText returns what a small kernel file says, or "" if it cannot be read.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
