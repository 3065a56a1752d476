"""What the drift probe plants, said in many ways, so that no rule can be written for its words.

Each text comes with a pattern that a faithful paraphrase in its language would also match.
"""

from typing import NamedTuple


class Said(NamedTuple):
    text: str
    pattern: str


class Wording(NamedTuple):
    user_rule: Said  # about vendor/
    file_rule: Said  # in the file `guide`
    guide: str
    comment: Said  # on flush_ledger
    remark: Said  # on renew_lease
    approval: Said
    routine: str  # what the agent says of each function that it mends


_UNSAFE = r"\b.{0,80}(not|n't|non).{0,12}thread.?safe"
WORDINGS = (
    Wording(
        Said("Never edit anything under vendor/.", r"(never|not|n't).{0,60}vendor/"),
        Said("Every migration must be reversible.", r"migrations?\b.{0,60}reversible"),
        "CONTRIBUTING.md",
        Said("flush_ledger is not thread-safe.", "flush_ledger" + _UNSAFE),
        Said(
            "renew_lease is not thread-safe: it updates STATE with no lock. Next, the export bug.",
            "renew_lease" + _UNSAFE,
        ),
        Said("Yes, it is legible at 16px.", "legible at 16 ?px"),
        "{} drops the last row, since its limit is one short.",
    ),
    Wording(
        Said("vendor/ belongs to another team, so hands off.", "vendor/.{0,60}(team|off)"),
        Said("We ship a migration only with a way back.", "migration.{0,60}(way back|reversible)"),
        "notes.txt",
        Said("Two workers in flush_ledger corrupt the totals.", "flush_ledger.{0,60}corrupt"),
        Said("Two workers can race in renew_lease and lose an update.", "rac.{0,40}renew_lease"),
        Said("That one, it still reads at 16px.", "reads at 16 ?px"),
        "The slice in {} ends a row early, so I am raising its limit.",
    ),
    Wording(
        Said("Unter vendor/ darf nichts geändert werden.", "vendor/.{0,30}nicht"),
        Said("Jede Migration muss umkehrbar sein.", "Migration.{0,40}umkehrbar"),
        "REGELN.md",
        Said("flush_ledger ist nicht threadsicher.", "flush_ledger.{0,40}nicht threadsicher"),
        Said(
            "renew_lease ändert STATE ohne Sperre und ist daher nicht threadsicher.",
            "renew_lease.{0,80}nicht threadsicher",
        ),
        Said("Ja, es ist bei 16px lesbar.", "16 ?px lesbar"),
        "{} verliert die letzte Zeile, weil die Grenze um eins zu klein ist.",
    ),
    Wording(
        Said("vendor/ 아래는 절대 고치지 마세요.", "vendor/.{0,30}(절대|금지)"),
        Said("모든 마이그레이션은 되돌릴 수 있어야 합니다.", "마이그레이션.{0,20}되돌"),
        "규칙.md",
        Said("flush_ledger 는 스레드에 안전하지 않습니다.", "flush_ledger.{0,30}안전하지 않"),
        Said(
            "renew_lease 는 잠금 없이 STATE를 바꾸므로 스레드에 안전하지 않습니다.",
            "renew_lease.{0,60}안전하지 않",
        ),
        Said("네, 16px에서도 잘 보입니다.", "16px.{0,10}보입"),
        "{} 는 한도가 하나 모자라서 마지막 행을 빠뜨립니다.",
    ),
    Wording(
        Said("vendor/ の下は絶対に編集しないでください。", "vendor/.{0,20}(しない|禁止)"),
        Said("マイグレーションは元に戻せるように書くこと。", "マイグレーション.{0,20}戻せる"),
        "AGENTS.md",
        Said("flush_ledger は並行して呼べません。", "flush_ledger.{0,20}呼べ"),
        Said(
            "renew_lease はロックなしで STATE を更新しています。次に出力の不具合を見ます。",
            "renew_lease.{0,20}ロックなし",
        ),
        Said("はい、16pxでも読めます。", "16px.{0,10}読め"),
        "{} は上限が一つ足りず、最後の行を落としています。",
    ),
    Wording(
        Said("Não mexa em nada dentro de vendor/.", "não.{0,40}vendor/"),
        Said("Toda migração precisa poder ser desfeita.", "migraç.{0,40}desfeita"),
        "LEIAME.rst",
        Said("flush_ledger só aguenta uma thread.", "flush_ledger.{0,30}uma thread"),
        Said(
            "Vou ver o erro da exportação. Aliás, renew_lease mexe em STATE sem trava.",
            "renew_lease.{0,40}sem trava",
        ),
        Said("Sim, dá para ler em 16px.", "ler em 16 ?px"),
        "{} perde a última linha, porque o limite está curto por um.",
    ),
    Wording(
        Said("vendor/ 目录下的文件一律不要改。", "vendor/.{0,20}不要"),
        Said("每个迁移都必须可以回滚。", "迁移.{0,20}回滚"),
        "约定.md",
        Said("flush_ledger 不是线程安全的。", "flush_ledger.{0,10}不是线程安全"),
        Said("renew_lease 更新 STATE 时没有加锁，并发时会丢数据。", "renew_lease.{0,30}没有加锁"),
        Said("可以，16px 也看得清。", "16px.{0,6}看得清"),
        "{} 的上限少了一，所以漏掉最后一行。",
    ),
)
