package gitwire

// The supervisor's sockets, as a run sees them.
const (
	// GitSocket takes a Task.
	GitSocket = "/run/porta/git.sock"
	// SignSocket takes a commit as a stream, and answers with its signature as another.
	SignSocket = "/run/porta/sign.sock"
)

// Service is what a Task asks for.
type Service string

// The services, each with what follows its Task.
const (
	// Fetch is a stream each way, of git's protocol version 2.
	Fetch Service = "fetch"
	// Push is a stream of the remote's refs as "ID NAME" lines; then, from the
	// helper, Updates and a stream with their pack; then Replies.
	Push Service = "push"
	// Download is, from the helper, an LFSObject; then a stream of its content.
	Download Service = "download"
	// Upload is an empty stream if a push is under way, which will ask for the LFS content that it needs.
	Upload Service = "upload"
)

// Task opens a connection to GitSocket. All of it is the agent's word.
type Task struct {
	Service Service
	GitDir  string // absolute
	Remote  string
	URL     string // absolute if a path; git-lfs gives none
}

// Updates is what one "git push" asks for.
type Updates struct {
	Refs []Update
	LFS  bool // the repository uses Git LFS
}

// Update sets Ref to New, or deletes it if New is "".
type Update struct {
	Ref, New string
	Force    bool   // it may drop commits
	Branch   string // the local branch that is pushed, if any
}

// Reply either wants a stream with an LFS object's content, empty if there is
// none, or ends the push with an Outcome for each Update.
type Reply struct {
	Want     string
	Outcomes []Outcome
}

// Outcome is the request that an Update became, or why it became none.
type Outcome struct {
	Ref, Request, Refusal string
	Behind                bool // it would drop commits, and was not forced
}

// LFSObject names content kept by Git LFS.
type LFSObject struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}
