package policy

import (
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"
)

// costLimit bounds one evaluation, whatever the arguments hold.
const costLimit = 10_000_000

// Condition is a compiled CEL expression that is true or false of a call.
type Condition struct {
	source  string
	program cel.Program
	args    []string
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("caller.account", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
	)
})

// Compile checks and compiles a condition.
func Compile(source string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at character %d", first.Message, first.Location.Column()+1)
	}
	if result := tree.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it gives a value of type %s, not true or false", result)
	}
	program, err := env.Program(tree, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	return &Condition{source: source, program: program, args: argumentsIn(tree)}, nil
}

func argumentsIn(tree *cel.Ast) (names []string) {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.SelectKind)) {
		if field := e.AsSelect(); field.Operand().AsIdent() == "args" {
			names = append(names, field.FieldName())
		}
	}
	return names
}

// Args returns the names that the condition selects from args, so that a misspelt one can be caught early.
func (c *Condition) Args() []string { return c.args }

func (c *Condition) String() string { return c.source }

// Holds evaluates the condition.
func (c *Condition) Holds(in Input) (bool, error) {
	value, _, err := c.program.Eval(map[string]any{"args": in.Args, "caller.account": in.Caller.Account})
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}
