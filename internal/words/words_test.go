package words_test

import (
	"slices"
	"testing"

	"porta/internal/words"
)

func TestFormsOfAWordShareAStem(t *testing.T) {
	for language, families := range map[words.Language][]string{
		words.English: {"router Routers", "reboot rebooting rebooted", "policy policies", "café cafes"},
		words.Portuguese: {
			"informação informações informacao INFORMACOES", "conexão conexões conexoes", "roteador roteadores", "sinal sinais",
			"papel papéis", "móvel móveis moveis", "mensagem mensagens", "pão pães", "órgão órgãos", "fácil fáceis", "farol faróis",
			"fatura faturas", "disponível disponíveis", "configurar configuração configurado", "luz luzes", "mês meses", "perfil perfis",
		},
	} {
		var seen []string
		for _, family := range families {
			var stems []string
			for word := range words.Split(family) {
				stems = append(stems, language.Stem(word))
			}
			if len(slices.Compact(slices.Clone(stems))) != 1 || slices.Contains(seen, stems[0]) {
				t.Errorf("%s: %q", family, stems)
			}
			seen = append(seen, stems[0])
		}
	}
}

func TestKeywords(t *testing.T) {
	for question, want := range map[string][]string{
		"How do I reset the router's password?": {"reset", "router", "password"},
		"Qual é a senha do meu roteador?":       {"senha", "roteador"},
		"is the OS up to date, up to date?":     {"os", "up", "date"},
		"The Who":                               {"the", "who"},
		"one two three four":                    {"one", "two", "three"},
		`"* -- ()`:                              nil,
	} {
		if got := words.Keywords(question, 3); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", question, got, want)
		}
	}
}
