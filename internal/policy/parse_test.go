package policy

import (
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/debug"
	"pgregory.net/rapid"

	"porta/test/property"
)

func expressions(depth int) *rapid.Generator[string] {
	atom := rapid.SampledFrom([]string{
		"args", "args.to", "args.`a-b`", "caller.account", "called", ".args", "null", "true", "0", "1", "-1", "2u", "0x1F", "1.5", "1e3", ".5",
		"9223372036854775807", "-9223372036854775808", "9223372036854775808", `'a'`, `"\u00e9\n"`, `r'\d'`, `b'\xff'`, `'''a'b'''`, "[]", "{}",
	})
	if depth == 0 {
		return atom
	}
	forms := rapid.SampledFrom([]string{
		"$ && $", "$ || $", "$ == $", "$ != $", "$ <= $", "$ in $", "$ + $", "$ - $", "$-$", "$ * $", "$ % $", "!$", "-$", "($)", "$ ? $ : $",
		"$.x", "$[$]", "[$, $,]", "{$: $}", "has($.x)", "said($)", "size($)", "$.endsWith($)", "$.all(x, $)", "$.map(x, $)", "$ // why\n", "$", "$ $", "($",
	})
	inner := expressions(depth - 1)
	return rapid.Custom(func(t *rapid.T) string {
		parts := strings.Split(forms.Draw(t, "form"), "$")
		for i := range len(parts) - 1 {
			parts[i] += inner.Draw(t, "part")
		}
		return strings.Join(parts, "")
	})
}

func TestExpressionsAreReadAsCELsDefaultParserReadsThem(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	reading := func(tree *cel.Ast, issues *cel.Issues) string {
		if issues.Err() != nil {
			return "an error"
		}
		return debug.ToDebugString(tree.NativeRep().Expr())
	}
	property.Check(t, 200, func(t *rapid.T) {
		source := expressions(rapid.IntRange(1, 3).Draw(t, "depth")).Draw(t, "source")
		if got, want := reading(parse(env, source)), reading(env.Parse(source)); got != want {
			t.Fatalf("%s is read as %s, not %s", source, got, want)
		}
	})
}

func TestAFaultInAnExpressionIsPlacedAndALimitNamed(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) + " == []" }
	if _, err := Compile(nested(200)); err != nil {
		t.Error(err)
	}
	for source, ending := range map[string]string{
		"'é' == = 1":               ", at character 8",
		"'é' == nobody":            ", at character 8",
		"true &&\n  nobody":        ", at character 3 of its line 2",
		nested(251):                "limit exceeded: 250",
		nested(40_000):             "limit exceeded: 250",
		strings.Repeat("1", 1<<17): "limit 100000",
	} {
		if _, err := Compile(source); err == nil || !strings.HasSuffix(err.Error(), ending) {
			t.Errorf("%.20q: %v", source, err)
		}
	}
}
