package run

import (
	"context"
)

func (r *run) addToolchains(context.Context) error { return nil }
