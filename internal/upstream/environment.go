package upstream

import (
	"context"
	"maps"
	"os"
	"strings"

	"porta/internal/outside"
)

// expand fills in ${NAME} in a command's arguments, for a server that takes its secret as one.
func expand(command []string, env map[string]string) []string {
	var pairs []string
	for name, value := range env {
		pairs = append(pairs, "${"+name+"}", value)
	}
	expanded := command[:1:1]
	for _, word := range command[1:] {
		expanded = append(expanded, strings.NewReplacer(pairs...).Replace(word))
	}
	return expanded
}

// environment returns the variables that porta.toml gives the command, and has the secret ones masked.
func (s *Server) environment(ctx context.Context) (map[string]string, error) {
	env := map[string]string{}
	maps.Copy(env, s.table.Set)
	for _, name := range s.table.Env {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
			s.pool.masker.Learn(value)
		}
	}
	secret, err := s.secret(ctx)
	if secret != "" {
		env[s.table.Secret.Env] = secret
	}
	return env, err
}

func (s *Server) secret(ctx context.Context) (string, error) {
	if !s.table.Secret.Named() {
		return "", nil
	}
	secret, err := outside.Secret(ctx, s.pool.config, s.table.Secret)
	s.pool.masker.Learn(secret)
	return secret, err
}
