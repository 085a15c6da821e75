"""Keys that are known by their format alone, wherever they stand."""

import re
from collections.abc import Iterator
from functools import partial

from threadline.redaction import values
from threadline.redaction.rules import Expression, Rule, Span, Text

_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"
_URL = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
_UUID = f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"

# Who issues it, its prefixes, and what follows one.
# Lengths are lower bounds, since vendors lengthen their keys.
_PREFIXED = [
    ("OpenAI, Anthropic, OpenRouter, DeepSeek and others", "sk-", _URL + "{20,}"),
    ("Stripe, Clerk", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_", _ALNUM + "{16,}"),
    ("ElevenLabs and others", "sk_", _ALNUM + "{32,}"),
    ("Stripe and Svix webhooks", "whsec_", _BASE64 + "{24,}"),
    ("GitHub", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{20,}"),
    ("GitHub", "github_pat_", _URL + "{22,}"),
    (
        "GitLab",
        "glpat- glrt- gldt- glptt- gloas- glcbt- glft- glimt- glagent- glsoat-",
        rf"{_URL}{{20,}}(?:\.{_URL}+)*",
    ),
    ("Slack", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", "[A-Za-z0-9%-]{12,}"),
    ("AWS", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    ("AWS Bedrock", "ABSK bedrock-api-key-", _BASE64 + "{60,}"),
    ("Google", "AIza", _URL + "{30,}"),
    ("Google OAuth", "ya29. GOCSPX-", rf"(?:c\.)?{_URL}{{20,}}"),
    ("Google OAuth", "1//0", _URL + "{40,}"),
    ("Alibaba Cloud", "LTAI", _ALNUM + r"{12,24}\b"),
    ("Tencent Cloud", "AKID", _ALNUM + r"{32}\b"),
    ("DigitalOcean", "dop_v1_ doo_v1_ dor_v1_", _HEX + "{40,}"),
    ("Fly.io", "fo1_ fm1r_ fm2_", "[A-Za-z0-9+/=_-]{40,}"),
    ("Heroku", "HRKU-", _URL + "{30,}"),
    ("Netlify", "nfp_ nfc_ nfo_", _ALNUM + "{30,}"),
    ("Render", "rnd_", _ALNUM + "{24,}"),
    ("Vercel", "vcp_ vck_ vercel_blob_rw_", r"\w{30,}"),
    ("Tailscale", "tskey-", _URL + "{20,}"),
    ("Hugging Face, Groq, Replicate", "hf_ gsk_ r8_", _ALNUM + "{30,}"),
    ("xAI, Perplexity, Cerebras", "xai- pplx- csk-", _ALNUM + "{30,}"),
    (
        "NVIDIA, Tavily, Pinecone, Jina, Together, W&B",
        "nvapi- tvly- pcsk_ jina_ tgp_v1_ wandb_v1_",
        _URL + "{28,}",
    ),
    ("Firecrawl, Mailgun, Twilio, Databricks", "fc- key- SK dapi", _HEX + r"{32}\b"),
    ("LangSmith", "lsv2_pt_ lsv2_sk_", r"\w{32,}"),
    ("npm, RubyGems, Clojars", "npm_ rubygems_ CLOJARS_", _ALNUM + "{30,}"),
    ("PyPI", "pypi-AgE", _URL + "{30,}"),
    ("Docker Hub", "dckr_pat_ dckr_oat_", _URL + "{20,}"),
    ("Artifactory", "AKCp cmVmdGtu", _ALNUM + "{50,}"),
    ("CircleCI, Buildkite", "CCIPAT_ CCIPRJ_ bkua_", r"\w{40,}"),
    ("SonarQube, Pulumi, Supabase", "squ_ sqp_ sqa_ pul- sbp_", _HEX + "{40,}"),
    ("Sourcegraph", "sgp_", r"\w{40,}"),
    ("Supabase", "sb_secret_", _URL + "{20,}"),
    ("PlanetScale", "pscale_pw_ pscale_tkn_ pscale_oauth_", _URL + "{30,}"),
    ("Neon", "npg_ napi_", _ALNUM + "{12,}"),
    ("Aiven", "AVNS_", _URL + "{16,}"),
    ("Vault", "hvs. hvb. hvr.", _URL + "{24,}"),
    ("Doppler", "dp.st. dp.pt. dp.ct. dp.sa.", rf"(?:[a-z0-9_-]{{2,35}}\.)?{_ALNUM}{{40,}}"),
    ("1Password", "ops_eyJ", "[A-Za-z0-9+/=_-]{100,}"),
    ("age", "AGE-SECRET-KEY-", "[A-Z0-9]{40,}"),
    ("Grafana, Sentry", "glsa_ glc_ sntrys_ sntryu_", "[A-Za-z0-9+/=_]{32,}"),
    ("New Relic", "NRAK- NRII-", _URL + "{27,}"),
    ("Dynatrace", "dt0c01.", r"[A-Z0-9]{24}\.[A-Z0-9]{64}"),
    ("PostHog", "phx_", _ALNUM + "{40,}"),
    ("Postman", "PMAK-", "[0-9a-f-]{50,}"),
    ("Atlassian", "ATATT3 ATCTT3 ATBB", "[A-Za-z0-9_=-]{28,}"),
    ("Notion", "ntn_ secret_", _ALNUM + "{43,}"),
    ("Linear, Figma, Apify", "lin_api_ lin_oauth_ figd_ apify_api_", _URL + "{30,}"),
    ("Airtable", "pat", rf"{_ALNUM}{{14}}\.{_HEX}{{64}}"),
    ("HubSpot", "pat-na1- pat-na2- pat-eu1-", _UUID),
    ("Shopify", "shpat_ shpss_ shpca_ shppa_", _HEX + "{32,}"),
    ("Square", "sq0atp- sq0csp-", _URL + "{22,}"),
    ("SendGrid", "SG.", rf"{_URL}{{16,64}}\.{_URL}{{16,}}"),
    ("Brevo", "xkeysib- xsmtpsib-", _URL + "{64,}"),
    ("Resend", "re_", rf"{_ALNUM}{{8}}_{_ALNUM}{{24}}\b"),
    ("Mapbox", "sk.eyJ", rf"{_URL}{{20,400}}\.{_URL}{{20,}}"),
    ("JSON Web Tokens", "eyJ", rf"{_URL}{{8,2000}}+\.{_URL}{{2,}}+\.{_URL}*(?:\.{_URL}+){{0,2}}"),
    ("Password hashes", "$2a$ $2b$ $2y$", r"\d\d\$[A-Za-z0-9./]{53}"),
    ("Password hashes", "$apr1$ $1$ $5$ $6$ $y$", r"(?:[\w./+=]{1,32}\$){1,2}[A-Za-z0-9./+]{22,}"),
]

# Keys whose fixed part is not at the start: who issues it, that part, and the whole.
_MARKED_INSIDE = [
    ("Mailchimp", r"[0-9a-f]-us\d", rf"\b{_HEX}{{32}}-us\d\d?\b"),
    ("Telegram", r"\d:AA", rf"(?<!\d)\d{{8,12}}:AA{_URL}{{30,}}"),
    ("Terraform Cloud", r"\.atlasv1\.", rf"\b{_ALNUM}{{14}}\.atlasv1\.{_URL}{{50,}}"),
    ("Microsoft Entra", r"\dQ~", r"(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    ("Azure", "JQQJ99", rf"\b{_ALNUM}{{52}}JQQJ99{_ALNUM}{{18,}}"),
    ("Discord", r"\.[\w-]{6}\.[\w-]{27}", rf"\b[MNO]{_ALNUM}{{23,27}}\.{_URL}{{6}}\.{_URL}{{27,}}"),
]

_MODEL_VENDORS = {"sk-ant-": "anthropic", "sk-or-": "openrouter", "sk-proj-": "openai"}
# The kinds that are not the first issuer of their row.
_KINDS = {
    prefix: kind
    for kind, prefixes in {
        "api_key": "sk_ key-",
        "webhook_secret": "whsec_",
        "jwt": "eyJ",
        "groq": "gsk_",
        "replicate": "r8_",
        "perplexity": "pplx-",
        "cerebras": "csk-",
        "tavily": "tvly-",
        "pinecone": "pcsk_",
        "jina": "jina_",
        "together": "tgp_v1_",
        "wandb": "wandb_v1_",
        "twilio": "SK",
        "databricks": "dapi",
        "rubygems": "rubygems_",
        "clojars": "CLOJARS_",
        "buildkite": "bkua_",
        "pulumi": "pul-",
        "supabase": "sbp_",
        "sentry": "sntrys_ sntryu_",
        "figma": "figd_",
        "apify": "apify_api_",
    }.items()
    for prefix in prefixes.split()
}


def _keys(expression: Expression, text: Text) -> Iterator[Span]:
    for match in expression.re.finditer(text.spaced):
        if values.is_key_body(match["body"]):
            yield match.span()


def _prefixed(prefix: str, body: str) -> Rule:
    start = re.escape(prefix)
    # The prefix comes before the look at what precedes it, because `re` finds a literal opening
    # many times faster.
    # In an address, a key may directly follow an escape such as %20.
    expression = Expression(
        rf"(?a){start}(?:(?<!{_ALNUM}{start})|(?<=%\w\w{start}))(?P<body>{body})"
    )
    return Rule(start, partial(_keys, expression))


def issuer_of(value: str) -> tuple[str, str] | None:
    """The kind of a key, as in "github", and the prefix that all of that kind share."""
    for issuers, prefixes, body in _PREFIXED:
        for prefix in prefixes.split():
            if value.startswith(prefix) and re.match(body, value[len(prefix) :]):
                if prefix == "sk-":
                    return _model_vendor(value)
                return _kind(issuers, prefix), prefix
    for issuer, _, whole in _MARKED_INSIDE:
        if re.match(whole, value):
            return _kind(issuer, ""), ""
    return None


def _model_vendor(value: str) -> tuple[str, str]:
    for prefix, kind in _MODEL_VENDORS.items():
        if value.startswith(prefix):
            return kind, prefix
    return "api_key", "sk-"


def _kind(issuers: str, prefix: str) -> str:
    if prefix in _KINDS:
        return _KINDS[prefix]
    if prefix.startswith("$"):
        return "password_hash"
    return re.sub(r"\W+", "_", issuers.partition(",")[0].lower())


RULES = [
    *(_prefixed(prefix, body) for _, prefixes, body in _PREFIXED for prefix in prefixes.split()),
    *(
        Rule(cue, partial(_keys, Expression(f"(?a)(?P<body>{whole})")))
        for _, cue, whole in _MARKED_INSIDE
    ),
]
