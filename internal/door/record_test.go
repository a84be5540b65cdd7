package door

import (
	"strings"
	"testing"

	"porta/internal/mask"
	"porta/internal/policy"
	"porta/internal/strictjson"
)

// A value is taken from the excerpt where it stands in that, and searched by itself where not.
func TestWhatARuleSawIsMaskedWhereverItStands(t *testing.T) {
	var known *mask.Known
	for _, c := range []struct{ name, value, hidden, shown string }{
		{"text", `"CPF 529.982.247-25, thanks"`, "529", `"CPF [cpf], thanks"`},
		{"text", `"the line is down again, so please charge 4111 1111 1111 1111"`, "4111", "charge [card]"},
		{"text", `"to maria\u0040example.com\n"`, "maria", "to [email]"},
		{"password", `"hunter2-hunter2"`, "hunter", "[secret]"},
		{"cpf", `52998224725`, "529", "[cpf]"},
		{"text", `"nothing personal"`, "[", `"nothing personal"`},
	} {
		member := `"` + c.name + `":` + c.value
		for padding := range excerptBytes + 10 {
			for _, before := range []string{`"a":"` + strings.Repeat(".", padding) + `"`, `"a":{"` + c.name + `":"other"}`} {
				args := []byte("{" + before + "," + member + "}")
				values, err := strictjson.Object(args)
				if err != nil {
					t.Fatal(err)
				}
				got := maskedValue(known, known.Read(args, excerptBytes), &policy.Input{Args: values}, "args."+c.name)
				if strings.Contains(got, c.hidden) || !strings.Contains(got, c.shown) {
					t.Fatalf("of %s the log keeps %s", args, got)
				}
			}
		}
	}
}
