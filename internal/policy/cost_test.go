package policy

import "testing"

func TestOnlyCostThatNoInputRaisesIsBounded(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]bool{
		`args.to != '' && caller.account != ''`: true,
		`args.amount <= 100`:                    true,
		`args.kind in ['a', 'b']`:               true,
		`args.a == args.b`:                      false,
		`args.a in args.b`:                      false,
		`args.a.contains(args.b)`:               false,
		`args.a.matches('a+')`:                  false,
		`args.a.replace('a', args.a) != ''`:     false,
		`args.a.all(x, x > 0)`:                  false,
		`links(args.a).all(x, x != '')`:         false,
	} {
		tree, issues := env.Compile(source)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		if got := bounded(env, tree); got != want {
			t.Errorf("%s: bounded is %v", source, got)
		}
	}
}
