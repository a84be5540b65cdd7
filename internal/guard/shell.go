package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// shell follows a script through every branch, keeping track of its folder,
// variables and functions. Its methods take the text that a command would be
// fed, and return the text that it would print.
type shell struct {
	*reading
	dir    string
	pushed []string // folders to return to, by popd
	params []string // $1 and onwards
	vars   map[string]expand.Variable
	funcs  map[string]*syntax.Stmt
	traps  *[]string // scripts to run when this program ends
}

func newShell(r *reading, dir string) *shell {
	return &shell{reading: r, dir: dir, vars: map[string]expand.Variable{}, funcs: map[string]*syntax.Stmt{}, traps: new([]string)}
}

// fork returns a subshell: what it changes, sh does not see.
func (sh *shell) fork() *shell {
	sh.spend((len(sh.vars) + len(sh.funcs)) / itemsPerStep)
	sub := *sh
	sub.vars, sub.funcs, sub.pushed = maps.Clone(sh.vars), maps.Clone(sh.funcs), slices.Clone(sh.pushed)
	return &sub
}

// spawn returns a new shell process, which inherits only exported variables.
func (sh *shell) spawn() *shell {
	child := sh.fork()
	maps.DeleteFunc(child.vars, func(_ string, v expand.Variable) bool { return !v.Exported })
	child.params, child.traps = nil, new([]string)
	return child
}

// join takes in a branch that may have run instead of what sh has run.
func (sh *shell) join(branch *shell) {
	sh.dir = sh.bounds.riskier(sh.dir, branch.dir)
	maps.Copy(sh.funcs, branch.funcs)
	for name, theirs := range branch.vars {
		if ours := sh.vars[name]; ours.Str == "" && ours.List == nil {
			sh.vars[name] = theirs
		} else if theirs.String() != "" && (ours.Str != theirs.Str || !slices.Equal(ours.List, theirs.List)) {
			sh.set(name, either(ours.String(), theirs.String()))
		}
	}
}

// either returns a value that stands for both a and b.
func either(a, b string) string {
	if isPlainName(a) && isPlainName(b) {
		return someName
	}
	return unknown
}

func isPlainName(text string) bool {
	return filepath.IsLocal(text) && text != "." && !isUnknown(text) && !strings.ContainsAny(text, " \t\n")
}

// program follows a whole script, and then its traps.
func (sh *shell) program(script, stdin string) string {
	out := sh.eval(script, stdin)
	for _, trap := range *sh.traps {
		sh.eval(trap, unknown)
	}
	return out
}

func (sh *shell) eval(script, stdin string) string {
	sh.parsed += len(script)
	defer func() { sh.parsed -= len(script) }()
	if sh.parsed > maxParsed {
		sh.fail(unreadable(errTooLong))
		return unknown
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		sh.fail(unreadable(err))
		return unknown
	}
	return sh.nested(func() string { return sh.stmts(file.Stmts, stdin) })
}

func (sh *shell) stmts(list []*syntax.Stmt, stdin string) string {
	var out strings.Builder
	for _, stmt := range list {
		out.WriteString(sh.stmt(stmt, stdin))
	}
	return bounded(out.String())
}

func (sh *shell) stmt(stmt *syntax.Stmt, stdin string) string {
	if !sh.spend(1) {
		return unknown
	}
	if stmt.Background {
		sh = sh.fork()
	}
	var outFile, kept string
	for _, r := range stmt.Redirs {
		target := sh.word(expand.Literal, r.Word)
		if r.N != nil && r.N.Value != "0" && r.N.Value != "1" {
			sh.word(expand.Document, r.Hdoc)
			continue
		}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = sh.heredoc(r)
		case syntax.WordHdoc:
			stdin = target + "\n"
		case syntax.RdrIn:
			stdin = sh.content(sh.abs(target))
		case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll:
			outFile, kept = sh.abs(target), ""
		case syntax.AppOut, syntax.AppAll:
			outFile = sh.abs(target)
			kept = sh.content(outFile)
		default:
		}
	}
	out := sh.compound(stmt.Cmd, stdin)
	if outFile == "" {
		return out
	}
	sh.written[outFile] = bounded(kept + out)
	return ""
}

func (sh *shell) compound(cmd syntax.Command, stdin string) string {
	switch cmd := cmd.(type) {
	case nil:
		return stdin // as in $(< file)
	case *syntax.CallExpr:
		return sh.call(cmd, stdin)
	case *syntax.BinaryCmd:
		return sh.binary(cmd, stdin)
	case *syntax.Block:
		return sh.stmts(cmd.Stmts, stdin)
	case *syntax.Subshell:
		return sh.fork().stmts(cmd.Stmts, stdin)
	case *syntax.IfClause:
		return sh.ifClause(cmd, stdin)
	case *syntax.CaseClause:
		return sh.caseClause(cmd, stdin)
	case *syntax.ForClause:
		return sh.forClause(cmd, stdin)
	case *syntax.WhileClause:
		return sh.whileClause(cmd, stdin)
	case *syntax.FuncDecl:
		sh.funcs[cmd.Name.Value] = cmd.Body
	case *syntax.DeclClause:
		sh.declare(cmd)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return sh.stmt(cmd.Stmt, stdin)
		}
	case *syntax.CoprocClause:
		sh.fork().stmt(cmd.Stmt, unknown)
	default: // tests and arithmetic
		sh.substitutions(cmd)
	}
	return ""
}

func (sh *shell) binary(cmd *syntax.BinaryCmd, stdin string) string {
	switch cmd.Op {
	case syntax.Pipe, syntax.PipeAll:
		return sh.fork().stmt(cmd.Y, sh.fork().stmt(cmd.X, stdin))
	case syntax.OrStmt:
		out := sh.stmt(cmd.X, stdin)
		fallback := sh.fork()
		out += fallback.stmt(cmd.Y, stdin)
		sh.join(fallback)
		return bounded(out)
	default:
		return sh.stmts([]*syntax.Stmt{cmd.X, cmd.Y}, stdin)
	}
}

func (sh *shell) ifClause(clause *syntax.IfClause, stdin string) string {
	out := sh.stmts(clause.Cond, stdin)
	if len(clause.Cond) == 0 { // a final else
		return sh.stmts(clause.Then, stdin)
	}
	then := sh.fork()
	out += then.stmts(clause.Then, stdin)
	if clause.Else != nil {
		out += sh.ifClause(clause.Else, stdin)
	}
	sh.join(then)
	return bounded(out)
}

func (sh *shell) caseClause(clause *syntax.CaseClause, stdin string) (out string) {
	sh.substitutions(clause.Word)
	before := sh.fork()
	for _, item := range clause.Items {
		sh.fields(item.Patterns)
		branch := before.fork()
		out = bounded(out + branch.stmts(item.Stmts, stdin))
		sh.join(branch)
	}
	return out
}

func (sh *shell) forClause(clause *syntax.ForClause, stdin string) string {
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		sh.substitutions(clause.Loop)
		return sh.stmts(clause.Do, stdin)
	}
	items := sh.params
	if iter.InPos.IsValid() {
		items = sh.fields(iter.Items)
	}
	// One turn stands for a long count, and for a list that looks empty from here.
	const longCount = 16
	if len(items) == 0 || len(items) > longCount && isNumber(strings.Join(items, "")) {
		items = []string{someName}
	}
	var out strings.Builder
	for _, item := range items {
		sh.set(iter.Name.Value, item)
		out.WriteString(sh.stmts(clause.Do, stdin))
	}
	return bounded(out.String())
}

// whileClause takes one turn for each line of input, as `while read` would.
func (sh *shell) whileClause(clause *syntax.WhileClause, stdin string) string {
	input := lines(stdin)
	if len(input) == 0 {
		input = []string{unknown}
	}
	var out strings.Builder
	for _, line := range input {
		sh.stmts(clause.Cond, line)
		out.WriteString(sh.stmts(clause.Do, unknown))
	}
	return bounded(out.String())
}

func (sh *shell) call(call *syntax.CallExpr, stdin string) string {
	argv := sh.fields(call.Args)
	if len(argv) > 0 && len(call.Assigns) > 0 {
		defer sh.restore(call.Assigns)()
	}
	for _, assign := range call.Assigns {
		sh.assign(assign, len(argv) > 0)
	}
	if len(argv) == 0 {
		return ""
	}
	body, ok := sh.funcs[argv[0]]
	if !ok {
		return sh.run(argv, stdin)
	}
	outer := sh.params
	defer func() { sh.params = outer }()
	sh.params = argv[1:]
	return sh.nested(func() string { return sh.stmt(body, stdin) })
}

// abs returns path as seen from the shell's folder. It is not cleaned, since
// ".." after a symbolic link does not undo it.
func (sh *shell) abs(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "/") || strings.HasPrefix(path, unknown) {
		return path
	}
	return strings.TrimSuffix(sh.dir, "/") + "/" + path
}

// chdir takes it that the folder will exist: an earlier command may make it.
func (sh *shell) chdir(path string) {
	sh.set("OLDPWD", sh.dir)
	if sh.dir = sh.abs(path); !isUnknown(sh.dir) {
		sh.dir = filepath.Clean(sh.dir)
	}
}
