// Signing in, and signing approvals. A cookie goes to every port of a host, but storage belongs
// to one origin: so the key that every form needs is kept there, and is in no page.

const formKey = "porta-form-key";

const [english, portuguese] = [{
  NotAllowedError: "No passkey answered, so nothing was done.",
  InvalidStateError: "This device already has a passkey here. Sign in with it.",
  unsupported: "This browser cannot use passkeys here.",
  offline: "porta does not answer, so nothing was done.",
}, {
  NotAllowedError: "Nenhuma chave de acesso respondeu, e nada foi feito.",
  InvalidStateError: "Este aparelho já tem uma chave de acesso aqui. Entre com ela.",
  unsupported: "Este navegador não consegue usar chaves de acesso aqui.",
  offline: "O porta não responde, e nada foi feito.",
}];
const words = document.documentElement.lang === "en" ? english : portuguese;

/** What porta said in refusing, in the page's language. */
class Refusal extends Error {}

/** @param {string} text @returns {Uint8Array<ArrayBuffer>} */
const decode = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
/** @param {ArrayBuffer} bytes @returns {string} */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/**
 * @typedef {{host: string, challenge: string, credentials: string[], user: string, kinds: PublicKeyCredentialParameters[]}} Ceremony
 * @typedef {{formKey: string, next: string}} Entry
 */

/** @template Reply @param {string} path @param {HTMLFormElement} form @param {Record<string, string>} more @returns {Promise<Reply>} */
async function post(path, form, more) {
  const body = new URLSearchParams(more);
  new FormData(form).forEach((value, name) => body.append(name, String(value)));
  const reply = await fetch(path, { method: "POST", body }).catch(() => null);
  const content = await reply?.json().catch(() => null);
  if (!reply?.ok || !content) throw new Refusal(content?.detail ?? words.offline);
  return content;
}

/** @param {Ceremony} ceremony @returns {PublicKeyCredentialDescriptor[]} */
const enrolled = (ceremony) => ceremony.credentials.map((id) => ({ type: "public-key", id: decode(id) }));

/** @param {Credential | null} answer @returns {string} what its toJSON would give, which older browsers lack */
function pack(answer) {
  const { id, type, rawId, response } = /** @type {PublicKeyCredential & {response: AuthenticatorAssertionResponse | AuthenticatorAttestationResponse}} */ (answer);
  const rest = "signature" in response
    ? { authenticatorData: encode(response.authenticatorData), signature: encode(response.signature) }
    : { attestationObject: encode(response.attestationObject) };
  return JSON.stringify({ id, type, rawId: encode(rawId), response: { clientDataJSON: encode(response.clientDataJSON), ...rest } });
}

/** @param {Ceremony} ceremony */
const create = (ceremony) => navigator.credentials.create({
  publicKey: {
    rp: { id: ceremony.host, name: "porta" },
    user: { id: decode(ceremony.user), name: "porta", displayName: "porta" },
    challenge: decode(ceremony.challenge),
    pubKeyCredParams: ceremony.kinds,
    excludeCredentials: enrolled(ceremony),
    authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
  },
}).then(pack);

/** @param {Ceremony} ceremony */
const sign = (ceremony) => navigator.credentials.get({
  publicKey: { rpId: ceremony.host, challenge: decode(ceremony.challenge), allowCredentials: enrolled(ceremony), userVerification: "required" },
}).then(pack);

/** @param {Entry} entry */
function enter(entry) {
  localStorage.setItem(formKey, entry.formKey);
  location.replace(entry.next);
}

/** Enrols a passkey, or signs in with one. @param {HTMLFormElement} form */
async function signIn(form) {
  const link = location.hash.slice(1);
  const passkey = await post(`${form.action}/challenge`, form, { link }).then(form.dataset.ceremony === "create" ? create : sign);
  enter(await post(form.action, form, { link, passkey }));
}

/** Has a passkey sign the hash that this page shows, and sends the form. @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function approve(form, button) {
  const passkey = await post("/approval/challenge", form, { request: form.dataset.passkey ?? "" }).then(sign);
  form.addEventListener("formdata", ({ formData }) => {
    formData.set("passkey", passkey);
    if (button instanceof HTMLButtonElement && button.name) formData.set(button.name, button.value);
  }, { once: true });
  form.submit();
}

/** @param {unknown} error @returns {string} */
function explain(error) {
  if (error instanceof Refusal) return error.message;
  const name = error instanceof DOMException ? error.name : "";
  return name === "NotAllowedError" || name === "InvalidStateError" ? words[name] : words.unsupported;
}

document.addEventListener("formdata", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === "post") event.formData.set("csrf", localStorage.getItem(formKey) ?? "");
});

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.dataset.ceremony && !form.dataset.passkey) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const alert = /** @type {HTMLElement} */ (form.querySelector("[role=alert]"));
  [form.ariaBusy, alert.textContent] = ["true", ""];
  (form.dataset.passkey ? approve(form, event.submitter) : signIn(form)).catch((error) => {
    [form.ariaBusy, alert.textContent] = [null, explain(error)];
  });
}, { capture: true });

const gate = /** @type {HTMLElement | null} */ (document.querySelector(".gate"))?.dataset ?? {};
if (gate.formKey && gate.next) enter({ formKey: gate.formKey, next: gate.next });
// A passkey works under one name only.
if (gate.origin && gate.origin !== location.origin) location.replace(gate.origin + location.pathname + location.search + location.hash);
// Changing the language must not lose the link's secret.
if (gate.origin) document.querySelectorAll("footer a").forEach((link) => (/** @type {HTMLAnchorElement} */ (link).hash = location.hash));
