package config

import "porta/internal/policy"

// Test is a call, with the verdict that it must get.
type Test struct {
	// Profile, Account and Actor are the caller's. With none of them, the caller is a run.
	Profile string `toml:"profile"`
	Account string `toml:"account"`
	Actor   string `toml:"actor"`
	Tainted bool   `toml:"tainted"`
	// Said is the person's messages so far, and Called the tools that were used.
	Said   []string `toml:"said"`
	Called []string `toml:"called"`

	Tool string         `toml:"tool"`
	Args map[string]any `toml:"args"`
	// Facts stand in for the records: no server is asked.
	Facts map[string]any `toml:"facts"`

	Expect policy.Verdict `toml:"expect"`
	// Approver, if set, is who must be asked.
	Approver policy.Approver `toml:"approver"`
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
