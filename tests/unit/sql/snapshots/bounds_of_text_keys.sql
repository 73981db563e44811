MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e."A""; --", e."_SDC_WORK_DELETES"
FROM "my raw"."_SDC_WORK_0" AS e
QUALIFY ROW_NUMBER() OVER (PARTITION BY e."A""; --" ORDER BY e."_SDC_WORK_ARRIVAL" DESC) = 1
) AS s
ON t."A""; --" = s."A""; --" AND t."A""; --" >= 'a''\\ is longer th' AND t."A""; --" < 'it''t'
WHEN NOT MATCHED THEN
  INSERT ("A""; --")
  VALUES (s."A""; --");

MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e."A""; --", e."_SDC_WORK_DELETES"
FROM "my raw"."_SDC_WORK_0" AS e
QUALIFY ROW_NUMBER() OVER (PARTITION BY e."A""; --" ORDER BY e."_SDC_WORK_ARRIVAL" DESC) = 1
) AS s
ON t."A""; --" = s."A""; --" AND t."A""; --" < 'c'
WHEN NOT MATCHED THEN
  INSERT ("A""; --")
  VALUES (s."A""; --");

MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e."A""; --", e."_SDC_WORK_DELETES"
FROM "my raw"."_SDC_WORK_0" AS e
QUALIFY ROW_NUMBER() OVER (PARTITION BY e."A""; --" ORDER BY e."_SDC_WORK_ARRIVAL" DESC) = 1
) AS s
ON t."A""; --" = s."A""; --" AND t."A""; --" >= 'a'
WHEN NOT MATCHED THEN
  INSERT ("A""; --")
  VALUES (s."A""; --");
