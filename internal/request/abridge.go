package request

import "strings"

// Abridge drops all of a request that a line in a list does not show, so that a list of large requests
// takes little memory. What is left no longer has its hash, and must not be shown for approval.
func (r *Request) Abridge() *Request {
	const mostFields, longestValue = 32, 512
	if !r.Erased() {
		r.Args = []byte("{}")
	}
	r.Result = nil
	fields := r.Fields[:min(len(r.Fields), mostFields)]
	r.Fields = nil
	for _, f := range fields {
		if len(f.Value) > longestValue {
			f.Value = strings.ToValidUTF8(f.Value[:longestValue], "") + "…"
		}
		r.Fields = append(r.Fields, f)
	}
	return r
}
