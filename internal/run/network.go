package run

import (
	"context"
)

func (r *run) addNetwork(context.Context) error { return nil }
