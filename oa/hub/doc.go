// Package hub finds a model's files, in a folder or on the Hugging Face Hub.
//
// Downloads go into the cache that Hugging Face's own tools use, under the same locks, so each finds what the other has
// fetched. An interrupted download is resumed, a rate limit is waited out, and a file appears only once its size and
// checksum are right. When the Hub cannot be reached, cached files serve. An update that fails half way leaves the cache
// with the commit that it had: see [Model.Load].
//
// [Open] reads huggingface_hub's variables, with the same meanings:
//
//	HF_HOME                        holds hub/ and token; by default $XDG_CACHE_HOME/huggingface or ~/.cache/huggingface
//	HF_HUB_CACHE                   the cache, in place of $HF_HOME/hub; also HUGGINGFACE_HUB_CACHE
//	HF_ENDPOINT                    a mirror, in place of https://huggingface.co
//	HUGGINGFACE_CO_STAGING         with 1, Hugging Face's staging Hub and the token saved for it
//	HF_TOKEN                       an access token, which goes to the endpoint alone; also HUGGING_FACE_HUB_TOKEN
//	HF_TOKEN_PATH                  the saved token, in place of $HF_HOME/token
//	HF_OIDC_RESOURCE               trades HF_OIDC_ID_TOKEN, or the identity of a GitHub Actions job, for the token
//	HF_HUB_DISABLE_IMPLICIT_TOKEN  with 1, no token is sent
//	HF_HUB_OFFLINE                 with 1, only the cache is used; also TRANSFORMERS_OFFLINE
//	HF_HUB_ETAG_TIMEOUT            the seconds to wait for a file's description before the cache serves; by default 10
//	HF_HUB_DOWNLOAD_TIMEOUT        the seconds to wait for a silent download; by default 10
//	HF_HUB_DISABLE_SYMLINKS        with 1, snapshots hold files in place of links
//	HF_HUB_USER_AGENT_ORIGIN       is added to the User-Agent header
//
// HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY, SSL_CERT_FILE and SSL_CERT_DIR apply too.
package hub
