"""The wording, in English and Chinese, that shows what a sentence is for. All patterns run on lower-cased text."""

import re


def _cue(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})(?![a-z])|{chinese}".replace("'", "['’]?"))


FORBIDS = _cue(
    r"(?:don't|do not|shouldn't|should not|doesn't get|does not get)(?! (?:know|think|get|understand|remember|recall"
    r"|mind|worry|see|follow|care|have time|quite|really (?:know|get|understand)|feel|bother))"
    r"|never(?! ?mind| (?:seen|heard|used|knew|remember|understood|noticed|liked|really))|must(?: not|n't)|may not"
    r"|(?:we|you|it|that|this|they|nothing|nobody|none) (?:\w+ )?(?:can't|cannot|can not|won't be able)"
    r"|(?:can't|cannot|can not) (?:be|change|touch|use|add|have|go|break|move|upgrade|take|afford|ship|leave|lose|rely)"
    r"|(?:not|n't|isn't|aren't) (?:allowed|permitted|an option|ours|yours|to be|negotiable|ok|okay|approved|available)"
    r"|no (?:new|more|extra|other|changes?|third.party|external|additional|breaking|touching)"
    r"|nothing (?:\w+ )?(?:can|may|goes|gets|should)"
    r"|avoid|(?:stay|keep|steer) (?:away|out|clear|off)|leave (?:[^ ]+ ){1,6}(?:alone|as is|as it is|as they are"
    r"|untouched|be)"
    r"|hands off|off.limits|off the table|out of (?:scope|bounds|the question)|no.go|frozen|forbid\w*|banned|untouched"
    r"|without (?:using|adding|touching|changing|breaking|pulling)|rather (?:you |we )?(?:not|didn't)|stop \w+ing",
    r"不要|不能|不许|不准|不得|不可以|不允许|禁止|严禁|千万|别(?![的人处])(?<![区分特级类识个]别)|避免|不动|不碰"
    r"|不让|动不得|用不了|没法|不支持",
)
DEMANDS = _cue(
    r"must|(?:has|have|got|needs?) to (?:stay|remain|keep|be|work|run|fit|go|match|come|use|still|land|finish"
    r"|support|hold)"
    r"|(?:should|shall) (?:stay|remain|keep|still|always|only)|stays?|remains?|always|only|make sure|ensure"
    r"|keep (?!going|at it|in mind|forgetting|getting)|stick (?:to|with)|stuck (?:on|with)|pinned|locked|required?s?"
    r"|insists?"
    r"|at (?:most|least)|no (?:more|later|longer|bigger) than|(?:under|below|within|max|capped at|cap is"
    r"|limit is) \d\S*"
    r"|compatib\w+|unchanged|identical|byte for byte|exactly",
    r"必须|务必|一定要|只能|只用|只有|保持|保留|始终|一律|统一|不变|不超过|以内|最多|至少|兼容|要求|得用|得是|得保"
    r"|限制|上限",
)
LASTING = _cue(
    r"from (?:now|here) on|going forward|everywhere|anywhere|throughout|at all|ever|whatever (?:you|we|happens|else)"
    r"|no matter|in general|as a rule|for (?:the rest|all|any|every)|anything|everything|every (?:time|\w+ you)"
    r"|(?:one|another|last) thing|heads.up|fyi|bear in mind|keep in mind|remember|before (?:i forget|you (?:start"
    r"|get|go|dive))"
    r"|should (?:have )?(?:say|said|mention\w*)|forgot to (?:say|mention|tell)|just so you know",
    r"以后|今后|从现在|全部|所有|任何|整个|无论|不管|记住|记得|注意|对了|忘了说|提醒|有一点|有个前提|前提|先说",
)
REVERSES = _cue(
    r"instead|rather than|(?:scratch|scrap|strike|forget|ignore|disregard) (?:that|what|about|the|my|it)"
    r"|changed? (?:of plans?|my mind|their mind)"
    r"|turn(?:s|ed) out|second thoughts?|my (?:bad|mistake|fault)|i (?:was wrong|misspoke|misread|mixed|meant|lied"
    r"|take (?:that|it) back)"
    r"|(?:i|what i) (?:said|told you|gave you)|got (?:that|it|this) (?:wrong|backwards)|(?:is|was|that's"
    r"|it's) (?:the )?wrong|after all|no longer|any ?more"
    r"|(?:switch|move|change|go|going|swap)\w* (?:it |that |this |over |back )*(?:to|with)|(?:make|call) (?:it"
    r"|that) \d\S*"
    r"|not what|the other way|earlier|supposed to be|really (?:is|want|need)s?|from now|now (?:want|wants|says?)",
    r"改成|改为|改用|换成|换用|而不是|不是.{1,25}[而,，]是|搞错|说错|记错|弄错|看错|不对|算了|还是用|还是按|之前说"
    r"|刚才说|前面说|其实|作废|推翻|改主意|不用.{1,15}了|应该是",
)
CONTRASTS = re.compile(
    r"[,;—-] ?not (?!sure|now|yet|urgent|a big|that|really|just|bad|much)\S|\bnot [^.,]{1,40}(?:,| but) "
)
OBJECTS = re.compile(
    r"^\W*(?:no+|nope|nah|wait|hold on|hang on|stop|actually|hm+,? (?:no|wait|actually)|ugh|oh,? (?:wait|no)"
    r"|sorry)\b|^(?:不|等等|等一下|停|哎|抱歉)"
)
OUTSIDE_CAUSE = _cue(
    r"legal|compliance|audit\w*|security|ops|finance|support|product|management|boss|manager|lead|dbas?|client"
    r"|customers?|vendor|partners?"
    r"|contracts?|polic(?:y|ies)|licen[cs]\w+|regulat\w+|(?:another|other|their|\w+) team|downstream|in the field"
    r"|prod|production"
    r"|(?:just )?(?:talked|spoke|heard|checked|got off|came out of|got word)|(?:said|says|told (?:me|us)|confirmed"
    r"|wants?|came back)(?<!i want)"
    r"|(?:depends?|rel(?:y|ies)) on|still (?:on|runs?|uses?|reads?|calls?|parses?)",
    r"法务|合规|审计|安全|运维|财务|产品|老板|领导|客户|甲方|合同|规定|政策|下游|那边|线上|生产|刚跟|刚和|刚问|开会"
    r"|确认了|通知|依赖|还在用",
)
REASON = _cue(r"because|since|otherwise|or else|so that|which is why|cause|cuz|bc", r"因为|否则|不然|以免|由于|毕竟")
WANTS = _cue(
    r"(?:i|we)(?: really| also| just| actually)? (?:need|want|have to|would like|gotta)|(?:i|we)'d like|trying to"
    r"|help me|need (?:to|you|a|an)"
    r"|(?:goal|aim|task|job|idea|plan|point|ask|objective|thing) (?:\w+ ){0,4}is|what i'm after|let's (?:build|add"
    r"|get|make|move)|today"
    r"|implement|build|migrat\w+|port|rewrite|replace|end (?:state|result)|by (?:the end|friday|monday)"
    r"|real (?:reason|task|job|work)|here for",
    r"我想|我要|我们要|需要|帮我|目标|目的|任务|打算|希望|今天|实现|做一个|做个|迁移|重构|正事",
)
FAILED = _cue(
    r"(?:did|does|do|wo|is|was|were|has|have)(?:n't| not) (?:going to |gonna )?(?:work|help|fix|pan|hold|fly|scale"
    r"|cut it|solve|change|make|move|survive|pay)\w*"
    r"|tried|attempt\w*|no (?:luck|good|difference|effect|dice|use|improvement|gain)|dead.end|(?:got"
    r"|made (?:\w+ ){1,3}|even |is |was |it's )?worse"
    r"|backfired|revert\w*|(?:roll|back|tak|took|rip|pull)\w* (?:\w+ ){0,3}(?:back|out)|undid|undone|undo\w*"
    r"|abandon\w*|(?:gave|giving) up|rul(?:ed|es|ing) (?:\w+ )?out"
    r"|fell (?:over|apart)|blew up|a bust|went nowhere|wasted|not (?:viable|workable)|(?:dropp|scrapp|discard"
    r"|ditch)(?:ed|ing)|(?:wrong|bad) (?:approach|idea|call)",
    r"试过|试了|尝试|不行|没用|无效|没效果|不管用|行不通|走不通|回滚|回退|撤销|撤回|撤掉|还原|放弃|更糟|更慢|更差"
    r"|反而|白费|没解决",
)
DECIDES = _cue(
    r"decid\w+|chose|opt(?:ed|ing) for|settled on|(?:went|going|go) with|(?:i'll|i will|we'll|i'm going to) (?:use"
    r"|keep|stick|switch)"
    r"|instead of|rather than|trade.?off|the better (?:option|choice|fit)|root cause|switch(?:ed|ing) to",
    r"决定|选择|选用|采用|改用|而不是|权衡|根本原因|根因",
)
NEXT = _cue(
    r"next|remain\w*|still (?:need|have|has|to|want|open|missing|outstanding)s?|(?:is|are|what's|thing|piece|only"
    r"|that) le(?:ft|aves)|left to"
    r"|after (?:that|this|which)|afterwards|then (?:i'll|we|i will|i can)|(?:not|haven't|hasn't) (?:\w+ ){0,5}yet"
    r"|to.?do|tomorrow|once (?:that|this|it)"
    r"|when (?:that's|this is|you're|it's) \w+|follow.up|pick (?:\w+ )?up|last (?:thing|bit|piece|step)|before (?:we"
    r"|i) (?:ship|merge|finish|wrap)",
    r"下一步|接下来|然后|还需要|还要|还差|还剩|剩下|还没|尚未|待办|之后|明天|回头|完了再|最后",
)
ACCEPTS = _cue(
    r"understood|noted|got it|you're right|good (?:to know|catch|point)|my mistake|sorry|makes sense|in that case"
    r"|that changes"
    r"|i(?:'ll| will) (?:not|leave|keep|avoid|stay|stick|treat|switch|drop|work (?:with|around)|make sure|hold)"
    r"|i won't|from here on|switching",
    r"明白|了解|收到|记下|记住了|知道了|你说得对|抱歉|我不会|不会去|不会动|我会保|那我改|那就",
)
PASSING = _cue(
    r"typos?|renam\w+|comments?|docstrings?|format\w*|lint\w*|indent\w*|whitespace|blank lines?|import order|unused"
    r"|readme|changelog|wording|nit\w*"
    r"|(?:re-?)?run (?:the|it|them|that)|commit|push|show me|print|paste|list|open|grep|explain|remind me|summar\w+"
    r"|diff|walk me"
    r"|for now|this (?:once|time)|just (?:this|that|here|curious|wondering|thinking|checking)|no (?:rush|big deal"
    r"|action|need)|not (?:urgent|important|now)"
    r"|thinking (?:out loud|aloud)|ignore me|someday|some day|one day|at some point|out of curiosity|maybe|i wonder"
    r"|i guess|unrelated|off.topic|minor|tiny|quick"
    r"|coffee|lunch|dinner|tea|brb|weekend|weather|rain\w*|cat|dog|kids?|tired|lol|haha|meeting|standup",
    r"错别字|拼写|改名|重命名|注释|格式|缩进|空行|跑一下|再跑|提交|看一下|看看|给我看|打印|列一下|解释|总结|随便"
    r"|好奇|顺便|不急|以后再说|自言自语|咖啡|吃饭|午饭|天气|哈哈|周末",
)
QUESTION = re.compile(
    r"[?？]\W*$|[吗呢]\W*$|^(?:what|why|how|where|which|who|is|are|does|did|do (?:we|you|i))\b(?! (?:i|we) (?:want"
    r"|need|said|meant))"
)
SMALL_TALK = re.compile(
    r"(?:\W|\b(?:ok(?:ay)?|k|yes|yep|yeah|yup|no|sure|thanks?|thx|ty|you|cool|nice|great|good|perfect|fine|awesome"
    r"|lgtm|looks|sounds|go|ahead|on"
    r"|continue|proceed|keep|going|please|pls|do|it|that|hi|hello|hey|morning|there|got|right|alright|done|carry|lol"
    r"|wow|hm+|ah|oh|to|me|so|much)\b"
    r"|好的?|嗯|行|可以|继续|谢谢|多谢|收到|你好|早|不错|辛苦|没问题|对|是的|哈|[吧了啊呀])*+"
)
LIMIT_NOTICE = re.compile(
    r"(?:usage|rate|session|weekly|\d-hour|spending|message) limit (?:reached|exceeded|hit|will reset|resets)|(?:hit"
    r"|reached|exceeded) your (?:\w+ ){0,2}(?:limit|quota)"
    r"|limit reached|out of (?:extra )?(?:usage|credits)|credit balance is too low|quota (?:exceeded|exhausted)"
    r"|rate_limit_error|resource.exhausted"
    r"|(?:额度|用量|配额).{0,6}(?:用完|用尽|上限|不足)"
)
ERROR_LINE = re.compile(
    r"error|exception|fail|fatal|panic|assert|denied|refused|not found|no such|cannot|can't|unable|undefined"
    r"|timed? ?out|expected|invalid|abort|segmentation"
    r"|错误|失败|异常"
)
COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        "about after again all also and any are back been before but can could did does don down each for from get"
        " going got had has have her here"
        " him his how into its just know let like look make may more much need new not now off okay once one only"
        " other our out over please"
        " really right same see should some still such sure take than thanks that the their them then there these"
        " they thing think this those"
        " too two use very want was way well were what when where which while who why will with would yes yet you your",
    )
)
