package guard

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// expansion is the environment in which one piece of syntax is expanded.
type expansion struct {
	*shell
	printed   map[syntax.Node]string // by each substitution
	defaulted map[string]bool        // the variables written as ${name:-default}
}

// substitutions follows every command nested in node, needed or not.
func (sh *shell) substitutions(node syntax.Node) *expand.Config {
	e := expansion{sh, map[syntax.Node]string{}, map[string]bool{}}
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			e.printed[node] = sh.fork().stmts(node.Stmts, unknown)
			return false
		case *syntax.ProcSubst:
			e.printed[node] = sh.fork().stmts(node.Stmts, unknown)
			return false
		case *syntax.ParamExp:
			if node.Exp != nil && node.Param != nil && hasDefault(node.Exp.Op) {
				e.defaulted[node.Param.Value] = true
			}
		}
		return true
	})
	return &expand.Config{Env: e, CmdSubst: e.cmdSubst, ProcSubst: e.procSubst, ExtGlob: true}
}

func hasDefault(op syntax.ParExpOperator) bool {
	return op == syntax.DefaultUnset || op == syntax.DefaultUnsetOrNull || op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull
}

func (e expansion) cmdSubst(w io.Writer, node *syntax.CmdSubst) error {
	_, err := io.WriteString(w, e.printed[node])
	return err
}

func (e expansion) procSubst(node *syntax.ProcSubst) (string, error) {
	path := fmt.Sprintf("/dev/fd/%d", node.Pos().Offset())
	e.written[path] = e.printed[node]
	return path, nil
}

// Get counts a variable that the guard cannot see as unknown, not as empty:
// the agent's shell may have it from a profile.
func (e expansion) Get(name string) expand.Variable {
	v := e.lookup(name)
	if v.IsSet() || e.defaulted[name] || name == "IFS" || strings.HasPrefix(name, "HOME ") {
		return v
	}
	return text(unknown)
}

// Set serves ${name:=default} and arithmetic.
func (e expansion) Set(name string, v expand.Variable) error {
	e.vars[name] = v
	return nil
}

func (expansion) Each(func(string, expand.Variable) bool) {}

func text(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: bounded(value)}
}

func list(values []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, values...)}
}

func (sh *shell) lookup(name string) expand.Variable {
	if v, ok := sh.vars[name]; ok {
		return v
	}
	if n, err := strconv.Atoi(name); err == nil && 1 <= n && n <= len(sh.params) {
		return text(sh.params[n-1])
	}
	switch name {
	case "PWD":
		return text(sh.dir)
	case "!", "$", "BASHPID":
		return text(ownPID)
	case "@", "*":
		return list(sh.params)
	case "RANDOM", "UID":
		return text(someName)
	}
	return sh.env.Get(name)
}

func (sh *shell) set(name, value string) { sh.store(name, text(value), false) }

func (sh *shell) store(name string, v expand.Variable, export bool) {
	v.Exported = export || sh.lookup(name).Exported
	sh.vars[name] = v
}

func (sh *shell) assign(a *syntax.Assign, export bool) {
	name := a.Name.Value
	old := sh.lookup(name)
	switch {
	case a.Naked:
		sh.store(name, old, export)
	case a.Array != nil || a.Index != nil:
		var values []string
		if a.Append || a.Index != nil {
			values = slices.Clone(old.List)
		}
		if a.Array == nil {
			values = append(values, sh.word(expand.AssignValue, a.Value))
		} else {
			for _, elem := range a.Array.Elems {
				values = append(values, sh.fields([]*syntax.Word{elem.Value})...)
			}
		}
		sh.store(name, list(values), export)
	case a.Append:
		sh.store(name, text(old.String()+sh.word(expand.AssignValue, a.Value)), export)
	default:
		sh.store(name, text(sh.word(expand.AssignValue, a.Value)), export)
	}
}

func (sh *shell) declare(decl *syntax.DeclClause) {
	export := decl.Variant.Value == "export"
	for _, a := range slices.Concat(decl.Assigns, decl.Args) {
		if a.Name != nil {
			sh.assign(a, export)
		} else if sh.word(expand.Literal, a.Value) == "-x" {
			export = true
		}
	}
}

// restore returns a function that takes back assignments made for one command.
func (sh *shell) restore(assigns []*syntax.Assign) func() {
	old := map[string]expand.Variable{}
	for _, a := range assigns {
		old[a.Name.Value] = sh.lookup(a.Name.Value)
	}
	return func() { maps.Copy(sh.vars, old) }
}

// word expands one word in the given way. What cannot be expanded is unknown.
func (sh *shell) word(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) string {
	if word == nil {
		return ""
	}
	value, err := how(sh.substitutions(word), word)
	if err != nil {
		return unknown
	}
	return value
}

// fields expands words into arguments. Globs are left as they are.
func (sh *shell) fields(words []*syntax.Word) (all []string) {
	for _, word := range words {
		if word == nil || sh.refusal != nil {
			continue
		}
		fields, err := expand.Fields(sh.substitutions(word), word)
		if err != nil {
			fields = []string{unknown}
		}
		sh.spend(len(fields) / itemsPerStep)
		all = append(all, fields...)
	}
	return all
}

func (sh *shell) heredoc(r *syntax.Redirect) string {
	switch delimiter := r.Word.Lit(); {
	case r.Hdoc == nil:
		return ""
	case delimiter == "" || strings.Contains(delimiter, `\`): // Quoted, so nothing in it is expanded.
		return r.Hdoc.Lit()
	case r.Hdoc.End().Offset()-r.Hdoc.Pos().Offset() > maxText:
		sh.substitutions(r.Hdoc)
		return unknown
	}
	return sh.word(expand.Document, r.Hdoc)
}
