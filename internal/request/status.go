package request

import (
	"cmp"
	"fmt"

	"porta/internal/policy"
)

// Whom names an approver within a sentence about a request.
func Whom(approver policy.Approver) string {
	return cmp.Or(map[policy.Approver]string{policy.Owner: "its owner", policy.Customer: "the customer"}[approver], string(approver))
}

// Status says where the request stands, in words that tell every state from every other.
func (r *Request) Status() string {
	subject := "request " + r.ID
	if r.ID == "" {
		subject = r.Tool
	}
	who := Whom(r.Approver)
	status := subject + map[State]string{
		Waiting:   " is queued, not done: it is waiting for " + who,
		Approved:  " is approved and held, not done",
		Running:   " is running",
		Done:      " is done",
		Denied:    " was denied by " + who,
		Expired:   " expired",
		Cancelled: " was cancelled",
		Failed:    " failed",
		Unknown:   " ended as unknown, and may or may not have had its effect",
	}[r.State]
	if r.Reason != "" {
		return status + ": " + r.Reason
	}
	return status
}

// AsPrecedent is the note that a new request for the same thing carries.
func (r *Request) AsPrecedent() string {
	switch r.State {
	case Denied:
		return fmt.Sprintf("The same thing was denied before, as request %s.", r.ID)
	case Done:
		return fmt.Sprintf("The same thing was already done, as request %s. Approving does it again.", r.ID)
	default:
		return fmt.Sprintf("The same thing was started before, as request %s, and its outcome is unknown. Approving may do it twice.", r.ID)
	}
}
