package policy

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
)

// costLimit bounds one evaluation, whatever the arguments hold.
const costLimit = 10_000_000

// bounded reports whether no input can take an expression past costLimit. Then its
// cost need not be counted as it runs, which is dearer than most expressions are.
func bounded(env *cel.Env, tree *cel.Ast) bool {
	estimate, err := env.EstimateCost(tree, anySize{})
	return err == nil && estimate.Max <= costLimit
}

// anySize has CEL assume nothing of the inputs.
type anySize struct{}

func (anySize) EstimateSize(cost.AstNode) *cost.SizeEstimate { return nil }

func (anySize) EstimateCallCost(_, _ string, _ *cost.AstNode, _ []cost.AstNode) *cost.CallEstimate {
	return nil
}
