// Package hub finds a model's files, in a folder or on the Hugging Face Hub.
//
// Downloads go into the cache that Hugging Face's own tools use, under the same locks, so each finds what the other has
// fetched. An interrupted download is resumed, and a file appears only once its size and checksum are right. When the Hub
// cannot be reached, cached files serve.
//
// [Open] reads these variables:
//
//	HF_HOME                  holds hub/ and token; by default ~/.cache/huggingface
//	HF_HUB_CACHE             the cache, in place of $HF_HOME/hub
//	HF_ENDPOINT              a mirror, in place of https://huggingface.co
//	HF_TOKEN                 an access token, in place of the saved one; it is sent to the endpoint alone
//	HF_HUB_OFFLINE           with 1, only the cache is used
//	HF_HUB_DOWNLOAD_TIMEOUT  the seconds to wait for a silent server; by default 30
package hub
