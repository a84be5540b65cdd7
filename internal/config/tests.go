package config

import "porta/internal/policy"

// Test is a call, with the verdict that it must get.
type Test struct {
	Profile string   `toml:"profile"` // The caller's profile. With no profile, account or actor, the caller is a run.
	Account string   `toml:"account"` // The caller's account.
	Actor   string   `toml:"actor"`   // The member of staff who acts on it.
	Tainted bool     `toml:"tainted"` // The conversation is tainted.
	Said    []string `toml:"said"`    // The person's messages so far.
	Called  []string `toml:"called"`  // The tools that were used so far.

	Tool  string         `toml:"tool"`  // The tool that is called.
	Args  map[string]any `toml:"args"`  // Its arguments.
	Facts map[string]any `toml:"facts"` // What stands in for the records: no server is asked.

	Expect   policy.Verdict  `toml:"expect"`   // The verdict.
	Approver policy.Approver `toml:"approver"` // Who must be asked, if that matters.
}

func (c *Config) checkTests() error {
	for i, test := range c.Tests {
		if err := oneOf(test.Expect, policy.Allow, policy.Ask, policy.Refuse); err != nil {
			return c.fault(err, "say what the test expects", "tests", i, "expect")
		}
		// A misspelt profile would refuse everything, and so pass for the wrong reason.
		if test.Profile != "" {
			if err := checkKnown(c, "profiles", test.Profile, c.Profiles, "tests", i, "profile"); err != nil {
				return err
			}
		}
	}
	return nil
}

// TestFault places the failure of the test at index i on its line.
func (c *Config) TestFault(i int, err error) error {
	return c.fault(err, "mend the rule, or the test; `porta explain` shows how a call is decided", "tests", i)
}
