package view

import (
	"bytes"
	"path/filepath"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/secrets"
)

// maxInspected is the size of the largest file that is read in order to judge it.
const maxInspected = 1 << 20

// A zone is a kind of folder. It holds for everything beneath.
type zone int

const (
	ordinary zone = iota
	library       // other people's packages, whose keys are test fixtures and CA bundles
	gitFolder
	vault // where a tool keeps credentials under names of its own
)

// zoneOf returns the zone of a folder, taken by itself.
func zoneOf(dir string) zone { return ordinary.enter(filepath.Dir(dir), filepath.Base(dir)) }

// enter returns the zone of the folder dir/name, where dir is in zone z.
func (z zone) enter(dir, name string) zone {
	if z != ordinary {
		return z
	}
	switch name {
	case "node_modules", "site-packages", "dist-packages", ".pnpm-store":
		return library
	case ".git":
		return gitFolder
	case ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".oci", ".password-store", ".secrets":
		return vault
	case "mod", "registry", "gcloud", "keyrings":
		switch filepath.Base(dir) + "/" + name {
		case "pkg/mod", ".cargo/registry":
			return library
		case ".config/gcloud", "share/keyrings":
			return vault
		}
	}
	return ordinary
}

// IsSecret reports whether the file at path would be hidden from a run, were it untracked.
func IsSecret(path string) bool {
	dir := filepath.Dir(path)
	return zoneOf(dir).suspect(dir, filepath.Base(path)).confirmed(path)
}

// A suspicion is what a file's name says about it.
type suspicion int

const (
	harmless     suspicion = iota
	certain                // a secret, whatever it holds
	unlessPublic           // a key, unless it holds only certificates or public keys
	ifKey                  // often something else
	ifCredential           // settings, which may hold a token or a password
)

// suspect judges the file dir/name, in zone z, by its name.
func (z zone) suspect(dir, name string) suspicion {
	switch z {
	case library, gitFolder:
		return harmless
	case vault:
		return certain
	default:
		return suspectName(dir, strings.ToLower(name))
	}
}

func suspectName(dir, name string) suspicion {
	switch name {
	case ".env", ".flaskenv", ".dev.vars", ".secrets", ".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf",
		".git-credentials", ".htpasswd", ".s3cfg", ".boto", ".dockercfg", ".vault-token", ".terraformrc",
		"credentials", "credentials.json", ".credentials.json", "credentials.toml", "credentials.tfrc.json",
		"application_default_credentials.json", "kubeconfig", "terraform.tfstate.backup",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml":
		return certain
	case ".envrc", ".yarnrc", ".yarnrc.yml", "npmrc", "pip.conf", ".condarc", "condarc", "auth.json", "token.json":
		return ifCredential
	case "config.json", "hosts.yml", "settings.xml":
		switch filepath.Base(dir) + "/" + name {
		case ".docker/config.json", "gh/hosts.yml", ".m2/settings.xml":
			return certain
		}
	}
	extension := filepath.Ext(name)
	switch extension {
	case ".pem", ".key":
		return unlessPublic
	case ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx", ".kubeconfig", ".tfvars", ".tfstate", ".env":
		return unlessTemplate(name)
	case ".json":
		if containsAny(name, "service-account", "service_account", "serviceaccount", "client_secret", "adminsdk") {
			return unlessTemplate(name)
		}
		if strings.HasSuffix(name, "key.json") {
			return ifKey
		}
	case "":
		if sshKey(name) {
			return certain
		}
		if strings.HasSuffix(name, "key") {
			return ifKey
		}
	}
	if rest, ok := strings.CutPrefix(name, ".env"); ok && strings.ContainsAny(rest[:1], ".-_~") {
		return unlessTemplate(name)
	}
	return harmless
}

// sshKey knows id_rsa, id_ed25519_work, deploy_ecdsa and their like.
func sshKey(name string) bool {
	_, algorithm, _ := strings.Cut(name, "_")
	for word := range strings.FieldsFuncSeq(algorithm, func(r rune) bool { return r == '_' || r == '-' }) {
		if word == "rsa" || word == "dsa" || word == "ecdsa" || word == "ed25519" {
			return strings.HasPrefix(name, "id_") || strings.HasSuffix(name, word)
		}
	}
	return false
}

func unlessTemplate(name string) suspicion {
	if isTemplate(name) {
		return harmless
	}
	return certain
}

func isTemplate(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '_' || r == '-' }) {
		switch word {
		case "example", "sample", "template", "tmpl", "dist", "schema":
			return true
		}
	}
	return false
}

func containsAny(text string, words ...string) bool {
	for _, word := range words {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// confirmed reports whether the file at path is the secret that its name suggests.
func (s suspicion) confirmed(path string) bool {
	if s == harmless || s == certain {
		return s == certain
	}
	data, err := gitrepo.ReadFile(path, maxInspected)
	if err != nil {
		return s != ifKey // A key is small; a program named like one is not.
	}
	private := bytes.Contains(data, []byte("PRIVATE KEY"))
	switch s {
	case unlessPublic:
		return private || !containsAny(string(data), "-----BEGIN CERTIFICATE", "PUBLIC KEY", "-----BEGIN DH PARAMETERS")
	case ifKey:
		return private && !bytes.ContainsRune(data, 0)
	default:
		return secrets.MayHold(string(data))
	}
}
