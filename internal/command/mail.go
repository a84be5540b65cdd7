package command

import (
	"fmt"
	"slices"
	"strings"

	"porta/internal/request"
	"porta/internal/template"
)

// checkMail refuses a value that would add a header or a recipient, if stdin starts like a mail.
func checkMail(stdin template.Template, call request.Call) error {
	head, _, _ := strings.Cut(strings.ReplaceAll(string(stdin), "\r", ""), "\n\n")
	unfolded := strings.NewReplacer("\n ", " ", "\n\t", " ").Replace(head)
	lines := strings.Split(unfolded, "\n")
	if !slices.ContainsFunc(lines, func(line string) bool { return holdsRecipients(line) || isHeader(line, "from", "subject") }) {
		return nil
	}
	for _, line := range lines {
		for _, p := range template.Template(line).Placeholders() {
			value := fill(template.Template(p.String()), call)
			couldName := !strings.Contains(p.Before, ":") && (strings.Contains(value, ":") || strings.TrimLeft(value, " \t") != value)
			switch {
			case strings.ContainsAny(value, "\r\n") || couldName:
				return fmt.Errorf("the argument %s could add a mail header: it stands before the empty line that starts the body", p.Name)
			case holdsRecipients(line) && strings.ContainsAny(value, ",;:<( \t"):
				return fmt.Errorf("the argument %s could add a recipient: it must be one plain address", p.Name)
			}
		}
	}
	return nil
}

func holdsRecipients(line string) bool {
	return isHeader(line, "to", "cc", "bcc", "resent-to", "resent-cc", "resent-bcc")
}

func isHeader(line string, names ...string) bool {
	name, _, found := strings.Cut(line, ":")
	return found && slices.Contains(names, strings.ToLower(strings.TrimSpace(name)))
}
