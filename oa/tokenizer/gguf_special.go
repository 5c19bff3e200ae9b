package tokenizer

import (
	"fmt"
	"slices"
	"strings"
)

// llama.cpp knows these tokens by their spelling, whatever type a file gives them.
var (
	endSpellings = strings.Fields(`<|eot_id|> <|eom_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|calls|> <|flush|>
		<end_of_turn> <end_of_utterance> <|endoftext|> <|end_of_text|> </s> <eos> <EOT> _<EOT> [EOT] [EOS] <turn|>
		<|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>
		<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD] <|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame> <|file_sep|>`)
	infillSpellings = strings.Fields(`<|fim_prefix|> <|fim_suffix|> <|fim_middle|> <fim-prefix> <fim-suffix> <fim-middle>
		<fim_prefix> <fim_suffix> <fim_middle> <｜fim▁begin｜> <｜fim▁hole｜> <｜fim▁end｜> <PRE> <SUF> <MID> ▁<PRE> ▁<SUF> ▁<MID>
		<|code_prefix|> <|code_suffix|> <|code_middle|> <|prefix|> <|suffix|> <|middle|>`)
	// These frame gpt-oss's channels, so they are part of its text.
	shownSpellings = strings.Fields(`<|start|> <|channel|> <|constrain|> <|message|>`)
	// These take no spaces even in Phi-3.
	unstrippedSpellings = []string{"<unk>", "<s>", "<|endoftext|>"}
)

func (g *GGUF) stripsAfterSpecial() bool {
	name := strings.ToLower(g.Name)
	return strings.Contains(name, "phi-3") || strings.Contains(name, "phi3")
}

func (g *GGUF) setSpecialTokens(t *Tokenizer) error {
	within := func(id *uint32) bool { return id != nil && *id < uint32(t.size) }
	for _, id := range []*uint32{g.EOS, g.EOT, g.EOM} {
		if within(id) && !slices.Contains(t.settings.ends, int32(*id)) {
			t.settings.ends = append(t.settings.ends, int32(*id))
		}
	}
	if within(g.BOS) {
		t.settings.begin = g.BOS
	}
	if orElse(g.AddBOS, false) {
		if !within(g.BOS) {
			return fmt.Errorf("tokenizer.ggml.add_bos_token needs a bos_token_id below %d", t.size)
		}
		t.frame.before = []int32{int32(*g.BOS)}
	}
	if orElse(g.AddEOS, false) {
		if !within(g.EOS) {
			return fmt.Errorf("tokenizer.ggml.add_eos_token needs an eos_token_id below %d", t.size)
		}
		t.frame.after = []int32{int32(*g.EOS)}
	}
	g.retypeBySpelling(t)
	strips := g.stripsAfterSpecial()
	for id, e := range t.tokens {
		if kind := g.Types[id]; kind == unknownType || kind == controlType || kind == userDefinedType {
			t.addToken(addedToken{
				ID: e.id, Content: e.token, Special: kind != userDefinedType,
				StripRight: strips && !slices.Contains(unstrippedSpellings, e.token),
			})
		}
	}
	return nil
}

func (g *GGUF) retypeBySpelling(t *Tokenizer) {
	has := func(token string) bool { return idIn(t.vocab, token) != noToken }
	retype := func(kind int32, spellings ...string) (ids []int32) {
		for _, token := range spellings {
			if id, present := t.vocab[token]; present {
				g.Types[id], ids = kind, append(ids, id)
			}
		}
		return ids
	}
	retype(controlType, infillSpellings...)
	for _, id := range retype(controlType, endSpellings...) {
		if !slices.Contains(t.settings.ends, id) {
			t.settings.ends = append(t.settings.ends, id)
		}
	}
	retype(userDefinedType, shownSpellings...)
	// Where other tokens end the answer, this one ends only a message within it.
	if (has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>")) {
		inner := retype(userDefinedType, "<|end|>")
		t.settings.ends = slices.DeleteFunc(t.settings.ends, func(id int32) bool { return slices.Contains(inner, id) })
	}
}
