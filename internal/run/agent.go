package run

import (
	"context"
)

func (r *run) addAgent(context.Context) error { return nil }
