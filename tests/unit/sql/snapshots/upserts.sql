MERGE INTO "my raw"."IT'S ""T""" AS t
USING "my raw"."_SDC_WORK_0" AS s
ON t."ORDER ID" = s."ORDER ID" AND t."ORDER ID" BETWEEN 1 AND 9
WHEN MATCHED THEN UPDATE SET "A""; --" = s."A""; --", "SELECT" = s."SELECT"
WHEN NOT MATCHED THEN
  INSERT ("ORDER ID", "A""; --", "SELECT")
  VALUES (s."ORDER ID", s."A""; --", s."SELECT");

MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e."ORDER ID", e."A""; --", e."SELECT", e."_SDC_WORK_DELETES"
FROM "my raw"."_SDC_WORK_0" AS e
QUALIFY ROW_NUMBER() OVER (PARTITION BY e."ORDER ID" ORDER BY e."_SDC_WORK_ARRIVAL" DESC) = 1
) AS s
ON t."ORDER ID" = s."ORDER ID" AND t."ORDER ID" BETWEEN -100 AND 9.5
WHEN MATCHED THEN UPDATE SET "A""; --" = s."A""; --", "SELECT" = s."SELECT"
WHEN NOT MATCHED THEN
  INSERT ("ORDER ID", "A""; --", "SELECT")
  VALUES (s."ORDER ID", s."A""; --", s."SELECT");

MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e."A""; --", e."_SDC_WORK_DELETES"
FROM "my raw"."_SDC_WORK_0" AS e
QUALIFY ROW_NUMBER() OVER (PARTITION BY e."A""; --" ORDER BY e."_SDC_WORK_ARRIVAL" DESC) = 1
) AS s
ON COLLATE(t."A""; --", '') = s."A""; --"
WHEN NOT MATCHED THEN
  INSERT ("A""; --")
  VALUES (s."A""; --");

UPDATE "my raw"."IT'S ""T""" SET "A""; --" = "A""; --";
