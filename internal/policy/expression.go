package policy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// Expression is a compiled CEL expression over a call.
type Expression struct {
	source  string
	program cel.Program
	recalls Recall
	paths   []string // What it names, such as "args.to" or "router.account".
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(pastOptions(),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("caller.account", cel.StringType),
		cel.Variable("caller.profile", cel.StringType),
		cel.Variable("caller.actor", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
	)...)
})

// Reserved reports whether a name is taken, and so cannot be a fact's.
func Reserved(name string) bool { return name == "args" || name == "caller" || name == calledList }

// Compile checks and compiles a condition, which may name the given facts.
func Compile(source string, facts ...string) (*Expression, error) {
	return compile(source, cel.BoolType, facts)
}

// CompileValue is Compile for an expression of any type.
func CompileValue(source string, facts ...string) (*Expression, error) {
	return compile(source, nil, facts)
}

func compile(source string, want *cel.Type, facts []string) (*Expression, error) {
	env, err := environment()
	for _, fact := range facts {
		if err == nil {
			env, err = env.Extend(cel.Variable(fact, cel.DynType))
		}
	}
	if err != nil {
		return nil, err
	}
	tree, issues := parse(env, source)
	if issues.Err() == nil {
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		return nil, placed(issues.Errors()[0])
	}
	if result := tree.OutputType(); want != nil && !result.IsAssignableType(want) {
		return nil, fmt.Errorf("it gives a value of type %s, not true or false", result)
	}
	e := &Expression{source: source, paths: pathsIn(tree, facts)}
	for _, used := range tree.NativeRep().ReferenceMap() {
		e.recalls = e.recalls.With(Recall{Said: used.Name == pastVariable, Called: used.Name == calledList})
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if e.recalls.Said || !bounded(env, tree) {
		options = append(options, cel.CostLimit(costLimit), saidCost())
	}
	if e.program, err = env.Program(tree, options...); err != nil {
		return nil, err
	}
	return e, nil
}

// placed adds where a fault is. A limit that was passed has no place.
func placed(fault *cel.Error) error {
	switch line, character := fault.Location.Line(), fault.Location.Column()+1; {
	case line > 1:
		return fmt.Errorf("%s, at character %d of its line %d", fault.Message, character, line)
	case line == 1:
		return fmt.Errorf("%s, at character %d", fault.Message, character)
	}
	return errors.New(fault.Message)
}

// parse is env.Parse with CEL's other parser, for which an Env has no option. Merely
// starting the default one, ANTLR's, takes longer than all the rest of compiling.
func parse(env *cel.Env, source string) (*cel.Ast, *cel.Issues) {
	text := common.NewTextSource(source)
	pratt, _ := parser.NewParser(parser.EnablePrattParser(true), parser.Macros(env.Macros()...)) // Neither option can fail.
	parsed, faults := pratt.Parse(text)
	if len(faults.GetErrors()) > 0 {
		return nil, cel.NewIssues(faults)
	}
	tree := cel.ParsedExprToAstWithSource(nil, text)
	*tree.NativeRep() = *parsed // Going by way of protocol buffers would start those too.
	return tree, nil
}

// Recalls returns what the expression needs of the past.
func (e *Expression) Recalls() Recall { return e.recalls }

// pathsIn returns the longest dotted name around each use of args, caller or a fact.
func pathsIn(tree *cel.Ast, facts []string) (paths []string) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		path := e.AsIdent()
		if root, _, _ := strings.Cut(path, "."); !Reserved(root) && !slices.Contains(facts, root) {
			continue
		}
		for parent, ok := e.Parent(); ok && parent.Kind() == ast.SelectKind; parent, ok = parent.Parent() {
			path += "." + parent.AsSelect().FieldName()
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Args returns the names that the expression selects from args, so that a misspelt one can be caught early.
func (e *Expression) Args() (names []string) {
	for _, path := range e.paths {
		if parts := strings.Split(path, "."); parts[0] == "args" && len(parts) > 1 {
			names = append(names, parts[1])
		}
	}
	return names
}

// ReadsArgs reports whether the expression looks at the arguments in any way.
func (e *Expression) ReadsArgs() bool {
	return slices.ContainsFunc(e.paths, func(path string) bool { return path == "args" || strings.HasPrefix(path, "args.") })
}

func (e *Expression) String() string { return e.source }

func (e *Expression) eval(in *Input) (any, error) {
	result, _, err := e.program.Eval(variables{in})
	if err != nil {
		return nil, err
	}
	switch value := result.Value().(type) {
	case bool, string, int64, float64:
		return value, nil
	default:
		return result.ConvertToNative(reflect.TypeFor[any]())
	}
}

// Value evaluates the expression.
func (e *Expression) Value(in Input) (any, error) { return e.eval(&in) }

func asBool(value any) (bool, error) {
	holds, ok := value.(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}
