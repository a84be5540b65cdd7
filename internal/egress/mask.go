package egress

// Masker overwrites credentials in what comes back by some other way than a Network. Its zero value knows none.
type Masker struct{ secrets secrets }

// Learn has a secret masked from now on.
func (m *Masker) Learn(secret string) { m.secrets.learn(secret) }

// Mask overwrites each secret in text with as many asterisks.
func (m *Masker) Mask(text []byte) { m.secrets.scrubber().mask(text) }
