package mask

import "testing"

func TestSecretsLeavesTheRest(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		"Mail owner@example.com about commit 9fceb02d0ae598e95dc970b74767f19372d61af8": "Mail owner@example.com about commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
		"open sesameopen sesame, and open sesame":                                      "[secret][secret], and [secret]",
		"postgres://owner:hunter22@db.example.com/shop":                                "postgres://[secret]@db.example.com/shop",
		`name = "Test Owner", password = "x y"`:                                        `name = "Test Owner", password = "[secret]"`,
	} {
		if got := Secrets(text, "open sesame"); got != want {
			t.Errorf("Secrets(%q) = %q, want %q", text, got, want)
		}
	}
}
