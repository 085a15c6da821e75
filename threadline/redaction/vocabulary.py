"""The words by which names and values are judged. All are lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# "Password" in other languages.
FOREIGN_PASSWORDS = (
    *(
        "passwort",
        "kennwort",
        "contraseña",
        "contrasena",
        "clave",
        "senha",
        "mot de passe",
        "mdp",
        "wachtwoord",
    ),
    *(
        "hasło",
        "haslo",
        "heslo",
        "lösenord",
        "adgangskode",
        "salasana",
        "jelszó",
        "şifre",
        "parola",
        "kata sandi",
    ),
    *(
        "mật khẩu",
        "пароль",
        "паролем",
        "密码",
        "密碼",
        "口令",
        "パスワード",
        "비밀번호",
        "암호",
        "รหัสผ่าน",
    ),
    *("पासवर्ड", "كلمة المرور", "סיסמה"),
)
# "Key" and "token" in other languages.
FOREIGN_TOKENS = (
    "密钥",
    "秘钥",
    "金鑰",
    "令牌",
    "トークン",
    "apiキー",
    "토큰",
    "токен",
    "ключ",
    "schlüssel",
    "chave",
    "clé",
)

# A word before "key" that makes it a secret, and one before "key" or "token" that makes it none.
SECRET_KEYS = _words(
    "api access secret private account signing encryption master license app auth client"
    " subscription shared"
    " preshared admin service role session crypto aes hmac jwt webhook unseal recovery"
)
NOT_SECRET_BEFORE = _words(
    "public pub publishable anon site cache idempotency sort primary foreign partition row object"
    " storage s3 dedupe"
    " dedup unique lookup map hash page next continuation cursor cancel cancellation sync host"
    " gpg content file"
    " group item node lock routing event message record"
)
# A word after the secret's name that makes it the name of something about the secret.
NOT_SECRET_AFTER = _words(
    "file path dir url uri endpoint id ids name names type kind length len size count min max"
    " limit ttl expiry expires"
    " expiration at timeout field label header prefix suffix pattern regex policy method mode"
    " provider arn ref env var"
    " address addr version error message text hint placeholder input stdin enabled required user"
    " username host port"
    " algorithm format encryption reset rate digest sha checksum fingerprint hash"
    " scope domain index"
    " chars alphabet mint wallet"
)
# A word before "password" or "secret" that makes it a switch, a label or a stored secret's name.
ABOUT_A_PASSWORD = _words(
    "show hide skip use enable disable has is no require allow ask forgot reset change invalid"
    " wrong missing existing"
    " pull tls first second third last next single multi two render low high should"
)
# A word after it that only says whose it is.
OWNERS = _words(
    "prod production dev development stage staging test live local old new admin root base value db"
)

# A value made of words, one of which is among these, describes a secret or stands in for one.
NAMING = _words(
    "password passwords passwd pass pwd pw passphrase secret token key apikey auth"
    " credential credentials"
)
STAND_INS = _words(
    "your yours here example placeholder redacted dummy fake sample insert replace changeme todo"
    " tbd masked omitted"
    " removed hidden"
)
TECHNICAL = _words(
    "sha md aes rsa ed ecdsa hs rs es hmac utf base argon bcrypt scrypt pbkdf oauth auth tls ssl"
    " http ipv int uint"
    " float bytes varchar char uuid bit bits byte chars characters digit digits rfc iso pkcs fa"
    " fido min max length"
)
# What a setting, a type or a sentence has where a password could stand.
ORDINARY = _words(
    "none null nil true false undefined yes no on off str string text number boolean bool bytes"
    " object any unknown"
    " required optional nullable empty unset set default hashed encrypted plain plaintext enabled"
    " disabled invalid"
    " incorrect wrong expired missing changed updated unchanged prompt ask include omit basic"
    " bearer value input"
    " option flag argument parameter and the for with from was are not can will inherit auto"
)
# Words of a message about a password, which a passphrase seldom has.
MESSAGE = _words(
    "password passwords passphrase is are be must should cannot not the a an to of for or please"
    " enter required invalid"
    " incorrect wrong characters least match confirm forgot reset too"
)
