// Package finetune trains a published model on a file of examples. It is the job behind `scoria finetune`.
//
//	status, err := finetune.Run(ctx, engine, finetune.Options{
//		Model: "HuggingFaceTB/SmolLM2-135M-Instruct", Data: "chats.jsonl", Out: "tuned",
//	})
//	decoder, err := models.LoadDecoder(ctx, engine, "tuned")
//
// By default it trains LoRA layers beside the frozen weights, and saves them as an adapter that PEFT opens too.
// [models.Merge] adds an adapter to its weights, and [models.Quantize] writes the sum as a GGUF file. A classifier, or a
// model that is trained in full, is saved whole.
//
// # Data
//
// A file is UTF-8, or UTF-16 with a byte order mark, and has up to 1 GiB in one of these formats:
//
//   - "jsonl" has a JSON object on each line. It is {"messages": [...]} in OpenAI's form, perhaps with "tools" and
//     "chat_template_kwargs"; or {"text": "..."}; or {"text": "...", "label": "..."} for a classifier. Of a conversation,
//     the assistant's turns are learned, except one that has "weight": 0.
//   - "text" is one document, all of which is learned.
//   - "csv" trains a classifier. Its header names the columns text and label, and text_pair if the model is to read pairs.
//     Commas, semicolons, tabs or bars part them.
//
// All that the data holds reaches a language model as text, even where it spells a control token.
package finetune
