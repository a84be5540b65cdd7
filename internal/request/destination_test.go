package request

import (
	"slices"
	"testing"

	"porta/internal/policy"
)

func TestDestinations(t *testing.T) {
	for _, c := range []struct {
		plan Plan
		want []string
	}{
		{Plan{}, nil},
		{Plan{Destination: "/opt/2/send?"}, []string{"/opt/2/send?"}},
		{Plan{Destination: "https://forge.example/repos/acme/v2/issues/17/comments?x=1"}, []string{"https://forge.example/repos/acme/v2/issues/*/comments"}},
		{Plan{Destination: "POST https://2130706433/accounts/A-1/to/A-2"}, []string{"POST https://2130706433/accounts/*/to/A-2"}},
		{Plan{Destination: "send", Fields: []Field{{Name: "to", Value: "savings"}}}, []string{"send"}},
		{Plan{Destination: "send", Fields: []Field{
			{Name: "to", Value: "b@example.com, a@example.com"}, {Name: "Bcc", Value: "[\n  \"c@example.com\",\n  \"a@example.com\"\n]"}, {Name: "subject"},
		}}, []string{"a@example.com", "b@example.com", "c@example.com"}},
	} {
		content := Content{Call: Call{Caller: policy.Caller{Account: "A-1", Conversation: "c"}}, Plan: c.plan}
		if got := content.Destinations(); !slices.Equal(got, c.want) {
			t.Errorf("%+v goes to %q", c.plan, got)
		}
	}
}
