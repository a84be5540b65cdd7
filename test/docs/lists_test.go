//go:build linux

package docs

// runElsewhere has, by how each starts, the commands that another test reads from their page and runs.
var runElsewhere = map[string]string{
	"go install ":                  "TestFromAGitURL",
	"sha256sum --check":            "TestOneCommitGivesTheSameBytes",
	"sudo dpkg ":                   "TestFromTheDeb",
	"sudo tar ":                    "TestTheManualAndCompletionsWork",
	"docker run ":                  "TestTheImagesCommandsWorkInAnEmptyRoot", // porta's part of each, without Docker
	"curl -s -w '%{redirect_url}'": "TestASignInOutlivesARestartAndEndsWhenRevoked",
}

// notRun has, by how each starts, the commands that no test runs, and why.
var notRun = map[string]string{
	"go test ./...":                 "it runs these tests",
	"docker build ":                 "it needs Docker and a registry",
	"tailscale ":                    "it needs an account with a tunnel's provider",
	"(cd typescript && npm install": "it needs a registry; TestHelpbotClients runs the client on the pinned packages",
}
