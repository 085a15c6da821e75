"""The wording, in English and Chinese, that shows what a sentence is for. All patterns run on lower-cased text."""

import re


class Cue:
    """The two languages are separate patterns, since `re` runs one that starts at a word several times faster."""

    def __init__(self, english: str, chinese: str) -> None:
        self._english = re.compile(rf"\b(?=\w)(?:{english})(?![a-z])".replace("'", "['’]?"), re.ASCII)
        self._chinese = re.compile(chinese)

    def search(self, text: str) -> bool:
        return bool(self._english.search(text) or (not text.isascii() and self._chinese.search(text)))

    def count(self, text: str) -> int:
        return len(self._english.findall(text)) + (0 if text.isascii() else len(self._chinese.findall(text)))


FORBIDS = Cue(
    r"won't (?:run|allow|approve|accept|let|sign|pay|give|support)|refuses?|nothing (?:over|on|in|from|that|outside)"
    r"|no \w+,? no \w+|(?:read|append).only|(?:do|does)n't (?:allow|permit|have access)|"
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
    r"都别|没得商量|不准动|改不了|"
    r"不要|不能|不许|不准|不得|不可以|不允许|禁止|严禁|千万|别(?![的人处])(?<![区分特级类识个]别)|避免|不动|不碰"
    r"|不让|动不得|用不了|没法|不支持",
)
DEMANDS = Cue(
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
LASTING = Cue(
    r"from (?:now|here) on|going forward|everywhere|anywhere|throughout|at all|ever|whatever (?:you|we|happens|else)"
    r"|no matter|in general|as a rule|for (?:the rest|all|any|every)|anything|everything|every (?:time|\w+ you)"
    r"|(?:one|another|last) thing|heads.up|fyi|bear in mind|keep in mind|remember|before (?:i forget|you (?:start"
    r"|get|go|dive))"
    r"|should (?:have )?(?:say|said|mention\w*)|forgot to (?:say|mention|tell)|just so you know",
    r"以后|今后|从现在|全部|所有|任何|整个|无论|不管|记住|记得|注意|对了|忘了说|提醒|有一点|有个前提|前提|先说",
)
REVERSES = Cue(
    r"so much for|should have (?:thought|said|mentioned|told)|i know (?:i|you)|overkill|(?:way |far )?too (?:much"
    r"|many|long|short|often|strict|harsh|low|high|big|small)|should be \w+ing|come to think|thinking about it"
    r"|is plenty|(?:go|goes) by|"
    r"instead|rather than|(?:scratch|scrap|strike|forget|ignore|disregard) (?:that|what|about|the|my|it)"
    r"|changed? (?:of plans?|my mind|their mind)"
    r"|turn(?:s|ed) out|second thoughts?|my (?:bad|mistake|fault)|i (?:was wrong|misspoke|misread|mixed|meant|lied"
    r"|take (?:that|it) back)"
    r"|(?:i|what i) (?:said|told you|gave you)|got (?:that|it|this) (?:wrong|backwards)|(?:is|was|that's"
    r"|it's) (?:the )?wrong|after all|no longer|any ?more"
    r"|(?:switch|move|change|go|going|swap)\w* (?:it |that |this |over |back )*(?:to|with)|(?:make|call) (?:it"
    r"|that) \d\S*"
    r"|not what|the other way|earlier|supposed to be|really (?:is|want|need)s?|from now|now (?:want|wants|says?)",
    r"不干了|太狠|太短|太长|太多|太少|跟着|"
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
OUTSIDE_CAUSE = Cue(
    r"legal|compliance|audit\w*|security|ops|finance|support|product|management|boss|manager|lead|dbas?|client"
    r"|customers?|vendor|partners?"
    r"|contracts?|polic(?:y|ies)|licen[cs]\w+|regulat\w+|(?:another|other|their|\w+) team|downstream|in the field"
    r"|prod|production"
    r"|(?:talked|spoke|heard|checked|got off|came out of|got word)|(?:said|says|told (?:me|us)|confirmed"
    r"|wants?|came back)(?<!i want)"
    r"|(?:depends?|rel(?:y|ies)) on|still (?:on|runs?|uses?|reads?|calls?|parses?)",
    r"法务|合规|审计|安全|运维|财务|产品|老板|领导|客户|甲方|合同|规定|政策|下游|那边|线上|生产|刚跟|刚才去?问"
    r"|问了下|聊完|运营|刚和|刚问|开会"
    r"|确认了|通知|依赖|还在用",
)
REASON = Cue(r"because|since|otherwise|or else|so that|which is why|cause|cuz|bc", r"因为|否则|不然|以免|由于|毕竟")
WANTS = Cue(
    r"(?:i|we)(?: really| also| just| actually)? (?:need|want|have to|would like|gotta)|(?:i|we)'d like|trying to"
    r"|help me|need (?:to|you|a|an)"
    r"|(?:goal|aim|task|job|idea|plan|point|ask|objective|thing) (?:\w+ ){0,4}is|what i'm after|let's (?:build|add"
    r"|get|make|move)|today"
    r"|implement|build|migrat\w+|port|rewrite|replace|end (?:state|result)|by (?:the end|friday|monday)"
    r"|real (?:reason|task|job|work)|here for",
    r"我想|我要|我们要|需要|帮我|目标|目的|任务|打算|希望|今天|实现|做一个|做个|迁移|重构|正事",
)
FAILED = Cue(
    r"had a go|hopeless|disaster|useless|too slow|threw (?:\w+ ){0,3}(?:away|out)|(?:spent|lost|burn\w+"
    r"|took us) (?:\w+ ){0,3}(?:hours?|days?|weeks?|\w+day|weekend)|last time|at first|bit us|got burn\w+"
    r"|don't bother|replaced it|"
    r"(?:did|does|do|wo|is|was|were|has|have)(?:n't| not) (?:going to |gonna )?(?:work|help|fix|pan|hold|fly|scale"
    r"|cut it|solve|change|make|move|survive|pay)\w*"
    r"|tried|attempt\w*|no (?:luck|good|difference|effect|dice|use|improvement|gain)|dead.end|(?:got"
    r"|made (?:\w+ ){1,3}|even |is |was |it's )?worse"
    r"|backfired|revert\w*|(?:roll|back|tak|took|rip|pull)\w* (?:\w+ ){0,3}(?:back|out)|undid|undone|undo\w*"
    r"|abandon\w*|(?:gave|giving) up|rul(?:ed|es|ing) (?:\w+ )?out"
    r"|fell (?:over|apart)|blew up|a bust|went nowhere|wasted|not (?:viable|workable)|(?:dropp|scrapp|discard"
    r"|ditch)(?:ed|ing)|(?:wrong|bad) (?:approach|idea|call)",
    r"白忙|踩过|踩坑|上次|一开始|"
    r"试过|试了|尝试|不行|没用|无效|没效果|不管用|行不通|走不通|回滚|回退|撤销|撤回|撤掉|还原|放弃|更糟|更慢|更差"
    r"|反而|白费|没解决",
)
DECIDES = Cue(
    r"decid\w+|chose|opt(?:ed|ing) for|settled on|(?:went|going|go) with|(?:i'll|i will|we'll|i'm going to) (?:use"
    r"|keep|stick|switch)"
    r"|instead of|rather than|trade.?off|the better (?:option|choice|fit)|root cause|switch(?:ed|ing) to",
    r"决定|选择|选用|采用|改用|而不是|权衡|根本原因|根因",
)
NEXT = Cue(
    r"once (?:i'?m|we'?re|you'?re|i'?ve|we'?ve)|when (?:i'?m|we'?re|you'?ve|i get back)|later|before (?:it"
    r"|this) (?:ships|goes)|"
    r"next|remain\w*|still (?:need|have|has|to|want|open|missing|outstanding)s?|(?:is|are|what's|thing|piece|only"
    r"|that) le(?:ft|aves)|left to"
    r"|after (?:that|this|which)|afterwards|then (?:i'll|we|i will|i can)|(?:not|haven't|hasn't) (?:\w+ ){0,5}yet"
    r"|to.?do|tomorrow|once (?:that|this|it)"
    r"|when (?:that's|this is|you're|it's) \w+|follow.up|pick (?:\w+ )?up|last (?:thing|bit|piece|step)|before (?:we"
    r"|i) (?:ship|merge|finish|wrap)",
    r"等会|等下|弄完|做完|"
    r"下一步|接下来|然后|还需要|还要|还差|还剩|剩下|还没|尚未|待办|之后|明天|回头|完了再|最后",
)
ACCEPTS = Cue(
    r"won't (?:change|touch|be)|untouched|i'll only|only, then|then i'll|will do|(?:stays?|remains?) as|fair enough"
    r"|thanks for the (?:background|warning|heads)|"
    r"understood|noted|got it|you're right|good (?:to know|catch|point)|my mistake|sorry|makes sense|in that case"
    r"|that changes"
    r"|i(?:'ll| will) (?:not|leave|keep|avoid|stay|stick|treat|switch|drop|work (?:with|around)|make sure|hold)"
    r"|i won't|from here on|switching",
    r"只改|不参与|不碰|不动|"
    r"明白|了解|收到|记下|记住了|知道了|你说得对|抱歉|我不会|不会去|不会动|我会保|那我改|那就",
)
# About how the code reads, not what it does.
SURFACE = Cue(
    r"typos?|spell\w*|renam\w+|names?(?= (?:is|of|for|does))|naming|call it|abbreviat\w+|comment\w*|docstrings?|docs"
    r"|readme|changelog|headings?|wording|word|grammar|capital\w*|links?|format\w*|lint\w*|indent\w*|whitespace|tabs"
    r"|blank lines?|newlines?|wrap|parenthes\w+|brackets?|braces|quotes|commas?|semicolons?|imports?|unused"
    r"|dead code|variables?|constants?|magic number|arguments?|parameters?|signatures?|helpers?|type (?:hints?"
    r"|annotations?)|assert\w*|(?:that|this|the new|one) (?:test|case|line|function|block|bit|message|log)"
    r"|test (?:data|names?)|log line|debug|prints?|todos?|lines? \d+|(?:top|bottom|end) of|next to|readab\w+"
    r"|easier to read|tid(?:y|ied)\S*|clean.?up|ugly|nit\w*|alphabetical\w*|gitignore|scratch file|licen[cs]e header",
    r"错别字|拼写|改名|重命名|命名|名字|变量|常量|参数|注释|文档|更新日志|标题|措辞|格式|缩进|空行|空格|换行|括号"
    r"|引号|分号|导入|引用|没用到|断言|那个测试|测试数据|那一?行|这一?行|日志级别|打印|挪|好看|顺手|整理|缩写|链接",
)
# About the person's own tools, or this conversation.
ASIDE = Cue(
    r"(?:re-?)?run (?:the|it|them|that)|commit\w*|push\w*|pull\w*|rebas\w+|stash\w*|git|diff|editor|terminal|shell"
    r"|tmux|vim|keyboard|mouse|clipboard|(?:show|tell|remind|give|walk|talk) me|paste\w*|grep|explain\w*|summar\w+"
    r"|sketch|have a look|just (?:curious|wondering|thinking|checking|noise)|no (?:rush|big deal|action)"
    r"|not (?:urgent|important|now|complaining|worth)|thinking (?:out loud|aloud)|ignore me|some ?day|one day"
    r"|at some point|out of (?:curiosity|interest)|i wonder|i suppose|vague|unrelated|off.topic|offhand|by accident"
    r"|never ?mind|wrong window|for (?:now|the moment)|this (?:once|time)",
    r"跑一下|再跑|跑一遍|提交|分支|编辑器|插件|终端|键盘|鼠标|看一下|看看|给我看|列一下|解释|总结|随便|好奇|不急"
    r"|以后再说|自言自语|说说而已|当我没说|不用理|发错|来着|不小心",
)
LIFE = Cue(
    r"coffee|lunch|dinner|breakfast|tea|cake|snack|brb|weather|rain\w*|cats?|dogs?|kids?|neighbou?r\w*|tired"
    r"|sleep\w*|bored|lol|haha|funny|song|music|podcast|blog|(?:a|this) post|article|monitor|laptop|wifi|charger"
    r"|desk|office|chair|train|commute|holiday|vacation|gym|doorbell|headache|interview\w*|first joined|sorry for the",
    r"咖啡|奶茶|吃饭|午饭|外卖|天气|下雨|哈哈|周末|电脑|显示器|工位|地铁|请假|困了|累了|文章|面试|实习生|刚来的时候"
    r"|不好意思刚才",
)
# What a person says of their own habits asks nothing of the agent.
OWN_HABIT = re.compile(
    r"\bi(?:'?d| would| should| really| just| can)* (?:never|always|only|keep|must|can'?t|cannot)\b(?! (?:want|have"
    r"|let|allow|afford|ship))".replace("'", "['’]")
)
REQUEST = re.compile(
    r"\b(?:can|could|would|shall|should) (?:we|you|it)\b|how about|what about|why not|能不能|可不可以|要不"
)
STILL_OPEN = Cue(
    r"still (?:open|fail\w*|broken|happen\w*|there|unexplained|crash\w*)|(?:can't|cannot|couldn't|could not|haven't"
    r"|have not|unable to) (?:yet )?(?:reproduc|find|found|explain|locat|track|work\w* out|fix|tell why)\w*"
    r"|not (?:yet )?(?:fixed|resolved|sure why)|unresolved|don't (?:yet )?know (?:why|what|where)|no (?:fix"
    r"|idea) (?:yet|why)|to be sure",
    r"还没(?:找到|解决|查到|定位|修)|没能复现|复现不了|无法复现|原因不明|仍然|依然|还是(?:报错|失败)|暂时没",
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
    r"warning|race|leak|killed|mismatch|crash|error|exception|fail|fatal|panic|assert|denied|refused|not found"
    r"|no such|cannot|can't|unable|undefined"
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
