package secrets_test

import (
	"slices"
	"strings"
	"testing"

	"porta/internal/secrets"
)

// Written in pieces, so that this file does not look as if it held one.
const token = "ghp" + "_" + "k3Jd8sLq0ZxVb7Nm2WcRt5YhUe9PaGf4Oi1B"

func TestFind(t *testing.T) {
	for name, c := range map[string]struct{ path, text, rule string }{
		"a token":                   {"a.txt", "x " + token + "\n", "github-pat"},
		"once, by its own rule":     {"a.txt", `api_key = "` + token + `"`, "github-pat"},
		"with an allow comment":     {"a.txt", token + " # gitleaks:allow", "github-pat"},
		"in a path gitleaks skips":  {"node_modules/@octokit/auth-token/README.md", token, "github-pat"},
		"on a line gitleaks skips":  {"a", `--mount=type=secret, api_key = "Zq8Lm3Xv9Rt2Kp7Wn4Bd"`, "generic-api-key"},
		"among bytes that are not":  {"a.png", "\x00\xff\xfe" + token + "\x00", "github-pat"},
		"below its keyword":         {"a.js", "const apiKey =\n  'Zq8Lm3Xv9Rt2Kp7Wn4Bd';\n", "generic-api-key"},
		"after letters that fold":   {"a.txt", "İİİİİİ\n" + token, "github-pat"},
		"lines below its command":   {"a.sh", "curl https://example.com/one \\\n --silent --fail --location \\\n -H 'Authorization: Bearer " + token[4:] + "'\n", "curl-auth-header"},
		"far from its keyword":      {"a.txt", "Airtable\n" + strings.Repeat("and so on\n", 9) + "pat" + token[4:18] + "." + strings.Repeat("0f3a9c7e", 8), "airtable-personnal-access-token"},
		"by the file's name":        {"id.p12", "", "pkcs12-file"},
		"not in prose":              {"a.txt", "the key to the api is a token of esteem", ""},
		"not a variable":            {"a.sh", `api_key = "${DEPLOY_API_KEY}"`, ""},
		"not one of little entropy": {"a.txt", "ghp_" + strings.Repeat("x", 36), ""},
	} {
		var rules []string
		for _, m := range secrets.Find(c.path, []byte(c.text)) {
			rules = append(rules, m.Rule)
			if m.Rule == "github-pat" && c.text[m.Start:m.End] != token {
				t.Errorf("%s: matched %q", name, c.text[m.Start:m.End])
			}
		}
		if got := strings.Join(rules, " "); got != c.rule {
			t.Errorf("%s: found %q, want %q", name, got, c.rule)
		}
	}
}

func TestScannerFindsEachSecretOnceWhereverAWindowEnds(t *testing.T) {
	const line, count = len(token) + 1, 30_000
	var got, want []int
	scanner := secrets.NewScanner("a.txt", 5, func(f secrets.Finding) {
		if got = append(got, f.Line); f.Secret != token || f.LastLine != f.Line {
			t.Errorf("found %+v", f)
		}
	})
	for i := range count {
		want = append(want, 5+i)
	}
	for piece := range slices.Chunk([]byte(strings.Repeat(token+"\n", count)), 100*line+7) {
		_, _ = scanner.Write(piece)
	}
	scanner.Flush()
	if !slices.Equal(got, want) {
		t.Errorf("found %d secrets, want %d on lines in turn", len(got), count)
	}
}
